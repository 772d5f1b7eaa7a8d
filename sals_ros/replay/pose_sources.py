"""The camera pose and the odometry pose of each frame, from a trajectory file, an odometry topic or TF."""

import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from sals_ros.core.errors import SalsError, add_error_context
from sals_ros.core.frame import Frame, is_same_frame_id
from sals_ros.core.settings import LocatorSettings
from sals_ros.io.bags.cursor import TopicCursor
from sals_ros.io.bags.reader import Bag
from sals_ros.io.recording import get_record_time
from sals_ros.mapping.pose import Pose, PoseBuffer
from sals_ros.replay.trajectory import Trajectory
from sals_ros.replay.transform_tree import TransformTree, parse_pose

MOUNTING_HINT = "set camera_height and camera_pitch"
MAX_UPWARD_PITCH_DEGREES = 30
MAX_START_TILT_DEGREES = 30
MIN_HORIZONTAL_COMPONENT = 0.2  # of the optical axis, for it to define the heading

Poses = tuple[Pose | None, Pose | None]  # the camera pose, or None for the mounting settings; the odometry pose
PoseReader = Callable[[int, Frame], Poses]  # from a frame's index and the frame


def get_mounting_pose(settings: LocatorSettings) -> Pose:
    if (pose := Pose.from_settings(settings)) is None:
        raise SalsError(f"the camera's pose is unknown; give poses, or {MOUNTING_HINT}")
    return pose


def split_world_pose(world_pose: Pose) -> Poses:
    """Split the pose of an optical frame in a world whose ground is z = 0, at a level frame under the camera."""
    right, _, forward = world_pose.rotation.T
    is_vertical = math.hypot(*forward[:2]) < MIN_HORIZONTAL_COMPONENT
    yaw = math.atan2(right[0], -right[1]) if is_vertical else math.atan2(forward[1], forward[0])
    odometry_pose = Pose.from_planar(world_pose.translation[0], world_pose.translation[1], yaw)
    return odometry_pose.invert() @ world_pose, odometry_pose


def open_camera_trajectory(trajectory: Trajectory, settings: LocatorSettings) -> PoseReader:
    """With `camera_height`, the camera is fixed to a robot, and the trajectory's world may have any orientation."""
    if not settings.camera_height:
        check_world_is_z_up(trajectory)
        return lambda index, frame: split_world_pose(trajectory.get_pose(index, frame.stamp))
    ground_to_camera = get_mounting_pose(settings).invert()
    start_pose = trajectory.poses[0] @ ground_to_camera
    is_z_up = start_pose.rotation[2, 2] > math.cos(math.radians(MAX_START_TILT_DEGREES))
    world_pose = Pose.from_planar() if is_z_up else start_pose.invert()
    return lambda index, frame: (None, world_pose @ trajectory.get_pose(index, frame.stamp) @ ground_to_camera)


def check_world_is_z_up(trajectory: Trajectory) -> None:
    height = np.median([pose.translation[2] for pose in trajectory.poses])
    downward, forward = np.median([pose.rotation[2, 1:] for pose in trajectory.poses], axis=0)
    upward_pitch = math.degrees(math.atan2(forward, -downward))
    if height <= 0 or upward_pitch > MAX_UPWARD_PITCH_DEGREES:
        raise SalsError(
            f"{trajectory.path} is not an optical frame's trajectory above a ground at z = 0: the camera would be "
            f"{height:.2f} m high with a pitch of {-upward_pitch:.0f} degrees; {MOUNTING_HINT}"
        )


def open_robot_trajectory(trajectory: Trajectory, read_other_poses: PoseReader) -> PoseReader:
    return lambda index, frame: (read_other_poses(index, frame)[0], trajectory.get_pose(index, frame.stamp))


class BagPoseReader:
    """Takes the odometry from `odom_topic` or else from TF, and the camera pose from TF unless it is configured."""

    def __init__(self, bag: Bag, tree: TransformTree, odom_topic: str | None, settings: LocatorSettings) -> None:
        self._tree = tree
        self._settings = settings
        self._odom_topic = odom_topic
        self._odometry_cursor = TopicCursor(bag, odom_topic) if odom_topic else None
        self._odometry_poses = PoseBuffer()
        self._odometry_child_frame = ""

    def __call__(self, _: int, frame: Frame) -> Poses:
        settings = self._settings
        self._tree.advance(get_record_time(frame))
        odometry_pose = self._read_odometry_pose(frame)
        if settings.camera_height:
            return None, odometry_pose
        if not self._tree.are_connected(settings.ground_frame, frame.frame_id):
            raise SalsError(
                f"TF has no transform from '{settings.ground_frame}' to '{frame.frame_id}' "
                f"({self._tree.describe_frames(frame.frame_id)}); set ground_frame, or {MOUNTING_HINT}"
            )
        camera_pose = self._tree.look_up_pose(settings.ground_frame, frame.frame_id, frame.stamp)
        if is_same_frame_id(settings.ground_frame, settings.odom_frame):
            return split_world_pose(camera_pose)
        return camera_pose, odometry_pose

    def _read_odometry_pose(self, frame: Frame) -> Pose | None:
        ground_frame = self._settings.ground_frame
        odom_frame = self._settings.odom_frame
        if self._odometry_cursor is None:
            has_odometry = self._tree.are_connected(odom_frame, ground_frame)
            has_odometry &= not is_same_frame_id(odom_frame, ground_frame)
            return self._tree.look_up_pose(odom_frame, ground_frame, frame.stamp) if has_odometry else None
        for entry in self._odometry_cursor.read_until(get_record_time(frame)):
            self._odometry_child_frame = entry.message.child_frame_id
            pose = entry.message.pose.pose
            with suppress(SalsError):  # a long run of invalid poses is reported as a gap
                self._odometry_poses.add_pose(entry.stamp, parse_pose(pose.position, pose.orientation))
        with add_error_context(self._odom_topic):
            odometry_pose = self._odometry_poses.get_pose(frame.stamp)
        if self._tree.are_connected(self._odometry_child_frame, ground_frame):
            return odometry_pose @ self._tree.look_up_pose(self._odometry_child_frame, ground_frame, frame.stamp)
        return odometry_pose
