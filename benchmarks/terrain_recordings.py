"""The terrain's geometry on real depth, with every pixel labelled as walkable."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from benchmarks.terrain_scenes import build_policy
from sals_ros.core.segmentation import Segmentation
from sals_ros.core.settings import LocatorSettings
from sals_ros.io.depth import convert_to_meters
from sals_ros.mapping.camera_model import CameraModel
from sals_ros.mapping.floor_fit import estimate_mounting
from sals_ros.mapping.pose import Pose
from sals_ros.mapping.terrain import Terrain
from sals_ros.mapping.terrain_mapper import TerrainMapper

CABINET_CENTER = (-1.55, 0.45)  # in the motion capture's frame
CABINET_RADIUS_METERS = 0.7
MIN_CABINET_HEIGHT_METERS = 0.3
TRACK_HEADING_DEGREES = 7.0  # of the dirt track, to the left of the optical axis
WOOD_HEADING_DEGREES = -15.0


class Recording(NamedTuple):
    camera: CameraModel
    stamps: list[int]
    depths: list[np.ndarray]
    poses: list[Pose]  # from the optical frame to a level frame whose z = 0 is the ground


def read_depths(directory: Path) -> tuple[CameraModel, list[np.ndarray]]:
    info = json.loads((directory / "camera.json").read_text())
    camera = CameraModel((info["height"], info["width"]), (info["fx"], info["fy"]), (info["cx"], info["cy"]))
    paths = sorted((directory / "depth").glob("*.png"))
    return camera, [convert_to_meters(cv2.imread(str(path), cv2.IMREAD_UNCHANGED)) for path in paths]


def read_cabinet(data_directory: Path) -> Recording:
    camera, depths = read_depths(data_directory / "tum_cabinet")
    rows = np.loadtxt(data_directory / "tum_cabinet/poses.txt")
    poses = [Pose.from_quaternion(row[2:5], row[5:]) for row in rows]
    return Recording(camera, [round(row[1] * 1e9) for row in rows], depths, poses)


def read_track(data_directory: Path) -> Recording:
    """The vehicle has no poses, so every frame gets the mounting that the first one gives."""
    camera, depths = read_depths(data_directory / "orfd")
    stamps = [int(path.stem) * 10**6 for path in sorted((data_directory / "orfd/depth").glob("*.png"))]
    pose = Pose.from_mounting(*estimate_mounting(depths[0], camera)[:3])
    return Recording(camera, stamps, depths, [pose] * len(depths))


def map_recording(
    recording: Recording, settings: LocatorSettings, has_odometry: bool, heading_degrees: float = 0.0
) -> Iterator[tuple[Terrain, TerrainMapper]]:
    """The robot stands under the camera, and heads `heading_degrees` to the left of the optical axis."""
    mapper = TerrainMapper(settings, build_policy())
    labels = Segmentation(np.ones(recording.camera.shape, np.uint16), recording.camera.shape)
    for stamp, depth, pose in zip(recording.stamps, recording.depths, recording.poses, strict=True):
        yaw = math.atan2(pose.rotation[1, 2], pose.rotation[0, 2]) + math.radians(heading_degrees)
        robot_pose = Pose.from_planar(*pose.translation[:2], yaw)
        mapper.add_depth(
            stamp, depth, recording.camera, robot_pose.invert() @ pose, robot_pose if has_odometry else None
        )
        mapper.add_segmentation(stamp, labels)
        yield mapper.get_terrain(), mapper


def measure_cabinet_distances(recording: Recording, look_width: float) -> list[float]:
    """Return for each frame the level distance along the corridor to the cabinet, from the captured poses."""
    distances = []
    for depth, pose in zip(recording.depths, recording.poses, strict=True):
        points = pose.transform_points((recording.camera.get_rays(depth.shape) * depth[..., None])[::4, ::4])
        is_near = np.linalg.norm(points[..., :2] - CABINET_CENTER, axis=-1) < CABINET_RADIUS_METERS
        robot_pose = Pose.from_planar(*pose.translation[:2], math.atan2(pose.rotation[1, 2], pose.rotation[0, 2]))
        ahead, left, _ = (
            robot_pose.invert().transform_points(points[is_near & (points[..., 2] > MIN_CABINET_HEIGHT_METERS)]).T
        )
        distances.append(float(np.percentile(ahead[np.abs(left) < look_width / 2], 0.1)))
    return distances
