"""Rigid transforms, and a buffer that interpolates them in time.

A pose maps points from a child frame to its parent. The *camera pose* maps the optical frame to `ground_frame`
(x ahead, y left, z up, origin on the ground). The *odometry pose* maps `ground_frame` to the odometry frame.
"""

import bisect
import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from sals_ros.core.errors import SalsError
from sals_ros.core.settings import LocatorSettings

OPTICAL_TO_LEVEL = np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]])
MAX_EXTRAPOLATION_NS = 200_000_000
MAX_INTERPOLATION_GAP_NS = 1_000_000_000
MAX_REORDER_NS = 500_000_000  # a pose that is older than the newest by more starts a new sequence
MAX_POSE_COUNT = 4000


@dataclass(frozen=True, eq=False)
class Pose:
    rotation: np.ndarray  # 3x3
    translation: np.ndarray  # metres

    @classmethod
    def from_mounting(cls, height: float, pitch: float, roll: float) -> "Pose":
        """Build a camera pose from `pitch` below the horizon and `roll` clockwise as seen from behind, in degrees."""
        pitch_rotation = cv2.Rodrigues(np.radians([0.0, pitch, 0]))[0]
        roll_rotation = cv2.Rodrigues(np.radians([roll, 0.0, 0]))[0]
        return cls(pitch_rotation @ roll_rotation @ OPTICAL_TO_LEVEL, np.array([0.0, 0, height]))

    @classmethod
    def from_settings(cls, settings: LocatorSettings) -> "Pose | None":
        """Return the camera pose that `settings` configure, or None if `camera_height` is 0."""
        if not settings.camera_height:
            return None
        mounting = cls.from_mounting(settings.camera_height, settings.camera_pitch, settings.camera_roll)
        return cls.from_planar(settings.camera_x, settings.camera_y) @ mounting

    @classmethod
    def from_planar(cls, x: float = 0.0, y: float = 0.0, yaw: float = 0.0, z: float = 0.0) -> "Pose":
        """Build a level pose. `yaw` is in radians, anticlockwise as seen from above."""
        cosine = math.cos(yaw)
        sine = math.sin(yaw)
        return cls(np.array([[cosine, -sine, 0], [sine, cosine, 0], [0, 0, 1]]), np.array([x, y, z], float))

    @classmethod
    def from_quaternion(cls, translation: Sequence[float], quaternion: Sequence[float]) -> "Pose":
        """Build a pose from (x, y, z) and (qx, qy, qz, qw). Raise `SalsError` if they are not a rigid transform."""
        norm = math.hypot(*quaternion)
        if not (all(map(math.isfinite, translation)) and 0.9 < norm < 1.1):
            raise SalsError(
                f"translation={list(map(float, translation))} and quaternion={list(map(float, quaternion))} "
                "are not a pose: expected finite values and a quaternion of length 1"
            )
        x, y, z, w = (value / norm for value in quaternion)
        cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
        return cls(np.eye(3) + 2 * w * cross + 2 * cross @ cross, np.array(translation, float))

    @property
    def yaw(self) -> float:
        """The heading of the child's x axis in radians."""
        return math.atan2(self.rotation[1, 0], self.rotation[0, 0])

    def __matmul__(self, child: "Pose") -> "Pose":
        return Pose(self.rotation @ child.rotation, self.rotation @ child.translation + self.translation)

    def invert(self) -> "Pose":
        return Pose(self.rotation.T, -self.rotation.T @ self.translation)

    def transform_points(self, points: np.ndarray) -> np.ndarray:
        """Map ...x3 `points` from the child frame to the parent."""
        return points @ self.rotation.T + self.translation

    def interpolate(self, other: "Pose", fraction: float) -> "Pose":
        """Return the pose at `fraction` of the shortest path to `other`. A fraction above 1 extrapolates."""
        rotation_vector = cv2.Rodrigues(self.rotation.T @ other.rotation)[0]
        rotation = self.rotation @ cv2.Rodrigues(rotation_vector * fraction)[0]
        return Pose(rotation, self.translation + fraction * (other.translation - self.translation))


class PoseBuffer:
    """The newest `max_count` poses of one frame, by stamp in nanoseconds. Threads may share it."""

    def __init__(self, max_count: int = MAX_POSE_COUNT, max_extrapolation: int = MAX_EXTRAPOLATION_NS) -> None:
        self._max_count = max_count
        self._max_extrapolation = max_extrapolation
        self._stamps: list[int] = []
        self._poses: list[Pose] = []
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._stamps)

    def add_pose(self, stamp: int, pose: Pose) -> None:
        """Insert `pose`. A backward jump in time, such as a looping bag, discards the earlier poses."""
        with self._lock:
            if self._stamps and stamp < self._stamps[-1] - MAX_REORDER_NS:
                self._stamps.clear()
                self._poses.clear()
            start = bisect.bisect_left(self._stamps, stamp)
            end = bisect.bisect_right(self._stamps, stamp)
            self._stamps[start:end] = [stamp]
            self._poses[start:end] = [pose]
            del self._stamps[: -self._max_count]
            del self._poses[: -self._max_count]

    def get_pose(self, stamp: int) -> Pose:
        """Return the pose at `stamp`. Raise `SalsError` unless poses surround it or are within `max_extrapolation`."""
        with self._lock:
            if not self._stamps:
                raise SalsError("no pose has arrived")
            index = bisect.bisect_left(self._stamps, stamp)
            if 0 < index < len(self._stamps) and self._get_gap(index - 1, index) <= MAX_INTERPOLATION_GAP_NS:
                return self._interpolate(index - 1, index, stamp)
            neighbors = range(max(index - 1, 0), min(index + 1, len(self._stamps)))
            nearest = min(neighbors, key=lambda neighbor: abs(self._stamps[neighbor] - stamp))
            offset = stamp - self._stamps[nearest]
            if abs(offset) > self._max_extrapolation:
                raise SalsError(f"the nearest pose is {abs(offset) / 1e9:.2f} s from the frame's stamp")
            # A baseline of at least `offset` keeps the extrapolation from amplifying noise.
            earlier = bisect.bisect_right(self._stamps, self._stamps[nearest] - offset) - 1
            if offset > 0 and earlier >= 0 and self._get_gap(earlier, nearest) <= MAX_INTERPOLATION_GAP_NS:
                return self._interpolate(earlier, nearest, stamp)
            return self._poses[nearest]

    def _get_gap(self, first_index: int, second_index: int) -> int:
        return self._stamps[second_index] - self._stamps[first_index]

    def _interpolate(self, first_index: int, second_index: int, stamp: int) -> Pose:
        fraction = (stamp - self._stamps[first_index]) / self._get_gap(first_index, second_index)
        return self._poses[first_index].interpolate(self._poses[second_index], fraction)
