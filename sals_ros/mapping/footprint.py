"""Keyframes, and the regions in them of the ground that the robot has just driven over."""

from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from sals_ros.core.errors import SalsError
from sals_ros.core.frame import limit_size
from sals_ros.core.mask import Mask
from sals_ros.mapping.grid_window import GridWindow, open_mask
from sals_ros.mapping.observation import Observation

FOOTPRINT_LENGTH_METERS = 1.0
FOOTPRINT_WIDTH_FRACTION = 0.6  # of look_width, which includes a margin beside the robot
PATH_SPACING_METERS = 0.05
KEYFRAME_SPACING_METERS = 0.25  # for a camera up to 1 m high; a higher one has a longer blind zone
KEYFRAME_SPACING_RADIANS = 0.5
MAX_KEYFRAME_COUNT = 32
MAX_KEYFRAME_SIDE = 640  # pixels
MAX_REGION_COUNT = 4
MIN_REGION_FRACTION = 0.01  # of the image
MIN_REGION_WIDTH = 3  # depth samples


class Keyframe(NamedTuple):
    image: np.ndarray  # RGB
    window: GridWindow
    ground_cells: np.ndarray  # as in `Observation`
    position: np.ndarray
    heading: np.ndarray  # unit vector


class FootprintRecorder:
    def __init__(self, look_width: float) -> None:
        self._half_width = FOOTPRINT_WIDTH_FRACTION * look_width / 2
        self._path: deque[np.ndarray] = deque()  # (x, y) of the robot, newest first
        self._keyframes: deque[Keyframe] = deque(maxlen=MAX_KEYFRAME_COUNT)

    def add_position(self, position: np.ndarray) -> None:
        if not self._path or np.linalg.norm(position[:2] - self._path[0]) >= PATH_SPACING_METERS:
            self._path.appendleft(position[:2])
            while self._measure_path()[:-1].sum() >= FOOTPRINT_LENGTH_METERS:
                self._path.pop()

    def add_keyframe(self, image: np.ndarray, observation: Observation) -> None:
        """Keep `image`, the colour frame of `observation`, if the robot has moved or turned since the last one."""
        position = observation.robot_pose.translation
        heading = observation.robot_pose.rotation[:, 0]
        spacing = KEYFRAME_SPACING_METERS * max(observation.camera_pose.translation[2] - position[2], 1)
        if self._keyframes:
            last = self._keyframes[-1]
            if np.linalg.norm(position - last.position) < spacing and heading @ last.heading > np.cos(
                KEYFRAME_SPACING_RADIANS
            ):
                return
        image = limit_size(image, MAX_KEYFRAME_SIDE).copy()
        self._keyframes.append(Keyframe(image, observation.window, observation.ground_cells, position, heading))

    def get_regions(self) -> list[tuple[np.ndarray, Mask]]:
        """Return keyframes that show the footprint, with its mask. Raise `SalsError` if none does.

        They are spread from far to near, since ground looks different at each distance.
        """
        regions = [(keyframe.image, mask) for keyframe in self._keyframes if (mask := self._project(keyframe))]
        if not regions:
            raise SalsError(
                "no recent frame shows the ground that the robot has driven over; drive forward over ground that the "
                "camera has seen, then retry"
            )
        indices = np.linspace(0, len(regions) - 1, min(len(regions), MAX_REGION_COUNT)).round().astype(int)
        return [regions[index] for index in indices]

    def _measure_path(self) -> np.ndarray:
        return np.linalg.norm(np.diff(self._path, axis=0), axis=1)

    def _project(self, keyframe: Keyframe) -> Mask | None:
        x, y = keyframe.window.get_centers()
        is_driven = np.zeros(keyframe.window.shape, bool)
        path = np.array(self._path) - keyframe.window.origin
        for start, end, length in zip(path, path[1:], self._measure_path(), strict=False):
            along_x, along_y = (end - start) / length
            along = (x - start[0]) * along_x + (y - start[1]) * along_y
            across = (y - start[1]) * along_x - (x - start[0]) * along_y
            is_driven |= (
                (along >= 0) & (along <= length + keyframe.window.resolution) & (np.abs(across) <= self._half_width)
            )
        pixels = open_mask((keyframe.ground_cells >= 0) & is_driven.take(keyframe.ground_cells), MIN_REGION_WIDTH)
        if pixels.mean() < MIN_REGION_FRACTION:
            return None
        size = keyframe.image.shape[1::-1]
        return Mask.from_array(cv2.resize(pixels.view(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT))
