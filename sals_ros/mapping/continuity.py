"""Detection of the jumps in time and pose after which a map no longer matches the robot's surroundings."""

import math

import numpy as np

from sals_ros.core.stamps import REORDER_TOLERANCE_NS
from sals_ros.mapping.pose import Pose

MAX_FRAME_GAP_SECONDS = 3.0
POSITION_TOLERANCE_METERS = 0.25
MAX_ACCELERATION = 5.0  # metres per second squared
MAX_SPEED = 20.0  # metres per second; applies until the velocity is known
ANGLE_TOLERANCE_RADIANS = 0.2
MAX_TURN_RATE = 4.0  # radians per second


class JumpDetector:
    def __init__(self) -> None:
        self._previous: tuple[int, Pose | None] | None = None
        self._velocity: np.ndarray | None = None

    def detect_jump(self, stamp: int, pose: Pose | None) -> bool:
        """Record a frame and return whether it is discontinuous with the previous one. `pose` is the odometry's."""
        previous = self._previous
        velocity = self._velocity
        self._previous = (stamp, pose)
        self._velocity = None
        if previous is None:
            return False
        previous_stamp, previous_pose = previous
        seconds = (stamp - previous_stamp) / 1e9
        if not -REORDER_TOLERANCE_NS / 1e9 <= seconds <= MAX_FRAME_GAP_SECONDS:
            return True
        if pose is None or previous_pose is None:
            return pose is not previous_pose
        displacement = pose.translation - previous_pose.translation
        error = np.linalg.norm(displacement if velocity is None else displacement - velocity * seconds)
        allowance = MAX_SPEED * abs(seconds) if velocity is None else MAX_ACCELERATION * seconds**2
        cosine = (np.trace(previous_pose.rotation.T @ pose.rotation) - 1) / 2
        angle = math.acos(min(max(cosine, -1), 1))
        if error > POSITION_TOLERANCE_METERS + allowance or angle > ANGLE_TOLERANCE_RADIANS + MAX_TURN_RATE * abs(
            seconds
        ):
            return True
        self._velocity = displacement / seconds if seconds > 0 else velocity
        return False
