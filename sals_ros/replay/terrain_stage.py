"""Dense segmentation and terrain mapping in one process, as the segmenter and locator nodes run them in two."""

import math
from dataclasses import dataclass
from typing import Any

from sals_ros.core.segmentation import Segmentation
from sals_ros.core.settings import Settings
from sals_ros.io.depth import convert_to_meters
from sals_ros.mapping.terrain import Terrain
from sals_ros.mapping.terrain_mapper import Costmap, TerrainMapper
from sals_ros.mapping.traversability import TraversabilityPolicy
from sals_ros.recognition.recogniser import Recogniser
from sals_ros.recognition.storage.class_store import KnownClass
from sals_ros.replay.inputs import RgbdFrame
from sals_ros.replay.pose_sources import get_mounting_pose
from sals_ros.segmentation.few_shot.segmenter import Segmenter


@dataclass(frozen=True, eq=False)
class GroundResult:
    """The terrain, the map and the dense labels of one frame."""

    terrain: Terrain
    costmap: Costmap
    segmentation: Segmentation
    valid_until: int  # nanoseconds on the recording's clock
    has_odometry: bool  # whether `costmap` is in the odometry frame, rather than in ground_frame


def describe_terrain(terrain: Terrain) -> dict[str, Any]:
    """Return the fields of `sals_ros/msg/Terrain` other than its times, rounded, and with None for NaN."""
    walkable_gait = terrain.gait if terrain.walkable else None

    def round_value(value: float) -> float | None:
        return round(value, 3) if math.isfinite(value) else None

    return {
        "walkable": terrain.walkable,
        "reason": terrain.reason,
        "label": terrain.label,
        "gait": terrain.gait.name if terrain.gait else "",
        "step_length": walkable_gait.step_length if walkable_gait else 0.0,
        "speed": walkable_gait.speed if walkable_gait else 0.0,
        "free_distance": round_value(terrain.free_distance),
        "distance": round_value(terrain.distance),
        "ahead": round_value(terrain.ahead),
        "slope": round_value(terrain.slope),
    }


class TerrainStage:
    """Labels every frame, so the results do not depend on the machine's speed."""

    def __init__(self, settings: Settings, recogniser: Recogniser, policy: TraversabilityPolicy) -> None:
        self._settings = settings
        self._recogniser = recogniser
        self._segmenter = Segmenter(settings)
        self._mapper = TerrainMapper(settings, policy)
        self._has_odometry = False

    def process_frame(self, frame: RgbdFrame) -> GroundResult:
        segmentation = self._segmenter.process(frame)
        if frame.error or frame.depth is None or frame.camera is None:
            terrain = Terrain(frame.error or "the frame has no depth or no camera model")
        else:
            camera_pose = frame.camera_pose or get_mounting_pose(self._settings)
            depth = convert_to_meters(frame.depth)
            self._mapper.add_depth(frame.stamp, depth, frame.camera, camera_pose, frame.odometry_pose)
            self._mapper.add_segmentation(frame.stamp, segmentation, frame.image)
            self._has_odometry = frame.odometry_pose is not None
            terrain = self._mapper.get_terrain()
        valid_until = frame.stamp + round(self._settings.max_age * 1e9)
        return GroundResult(terrain, self._mapper.get_costmap(), segmentation, valid_until, self._has_odometry)

    def label_ground(self, name: str, gait: str) -> KnownClass:
        return self._recogniser.teach_regions(name, self._mapper.get_driven_regions(), gait)
