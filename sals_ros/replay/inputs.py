"""The user's choice of terrain inputs, and the frame type that carries them."""

from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from sals_ros.core.frame import Frame
from sals_ros.mapping.camera_model import CameraModel
from sals_ros.mapping.pose import Pose


@dataclass(frozen=True)
class TerrainInputs:
    """Where a recording's depth, calibration and poses are. What is None is searched for in the recording."""

    depth: str | Path | None = None  # a directory of depth images
    camera: str | Path | None = None  # a calibration file
    poses: str | Path | None = None  # a trajectory of the camera's optical frame
    odometry: str | Path | None = None  # a trajectory of ground_frame
    depth_scale: float | None = None
    depth_topic: str | None = None
    camera_info_topic: str | None = None
    odom_topic: str | None = None

    @property
    def is_empty(self) -> bool:
        return all(getattr(self, field.name) is None for field in fields(self))


@dataclass(frozen=True, eq=False)
class RgbdFrame(Frame):
    """A frame with the inputs of the terrain map."""

    depth: np.ndarray | None = None  # HxW float metres or uint16 millimetres; aligned with `image`, at any resolution
    camera: CameraModel | None = None
    camera_pose: Pose | None = None  # from the optical frame to ground_frame; None uses the mounting settings
    odometry_pose: Pose | None = None  # from ground_frame to the odometry frame; None without odometry
    error: str = ""  # why an input of this frame is missing; the ground is then not walkable
