"""The rolling grid that remembers the geometry of past observations."""

import cv2
import numpy as np

from sals_ros.core.frame import get_shape
from sals_ros.mapping.grid_window import GridWindow
from sals_ros.mapping.observation import Cell, Observation, get_border_mask

MAX_HIT_COUNT = 3  # a lethal cell clears after as many contrary frames as it has hits
UNCONFIRMED_TIMEOUT_NS = 5 * 10**9  # for a cell with one hit; noise in the blind zone would stop the robot for good
CLEARING_MARGIN_METERS = 0.05
CLEARING_KERNEL = np.ones((5, 5), np.uint8)  # samples; a thin object must not be missed through a pose error
MIN_SENSOR_RANGE_METERS = 0.6  # nearer objects may give no depth


class ElevationGrid:
    """Cells keep their state while they are out of view or occluded, and while they remain in the window."""

    def __init__(self, observation: Observation, max_step: float) -> None:
        self._max_step = max_step
        self.window = observation.window
        self.states = np.zeros(self.window.shape, np.uint8)  # of `Cell`; OUT_OF_VIEW where never observed
        self.heights = np.zeros(self.window.shape, np.float32)  # z of the ground in the grid's frame
        self.lowest_points = np.zeros((*self.window.shape, 3))  # the lowest position seen of a cell's obstacle
        self._latest_points = np.zeros((*self.window.shape, 3))
        self._hit_counts = np.zeros(self.window.shape, np.uint8)
        self._hit_stamps = np.zeros(self.window.shape, np.int64)
        self.add_observation(observation)

    def add_observation(self, observation: Observation) -> None:
        self._move_window(observation.window)
        states = observation.states
        is_hit = states >= Cell.OBSTACLE
        is_obstacle = self.states == Cell.OBSTACLE
        is_miss = (states == Cell.GROUND) & (self._hit_counts > 0) & ~is_obstacle
        candidates = np.flatnonzero(is_obstacle & ~is_hit)
        is_miss.flat[candidates] = self._find_departed_obstacles(candidates, observation)
        is_miss |= ~is_hit & (self._hit_counts == 1) & (self._hit_stamps < observation.stamp - UNCONFIRMED_TIMEOUT_NS)
        self._hit_stamps[is_hit] = observation.stamp
        self._hit_counts -= is_miss
        self._hit_counts += is_hit & (self._hit_counts < MAX_HIT_COUNT)

        cells, points = observation.obstacles
        lowest_points = self.lowest_points.reshape(-1, 3)
        is_lower = ~is_obstacle.take(cells) | (points[:, 2] < lowest_points[cells, 2])
        lowest_points[cells[is_lower]] = points[is_lower]
        self._latest_points.reshape(-1, 3)[cells] = points

        is_visible = (states != Cell.OUT_OF_VIEW) & (states != Cell.OCCLUDED)
        is_updated = is_hit | ((self._hit_counts == 0) & (is_visible | is_miss))
        np.copyto(self.states, states, where=is_updated)
        np.copyto(self.heights, observation.heights + float(observation.robot_pose.translation[2]), where=is_updated)

    def _move_window(self, window: GridWindow) -> None:
        self.states = window.shift_layer(self.states, self.window)
        self.heights = window.shift_layer(self.heights, self.window)
        self.lowest_points = window.shift_layer(self.lowest_points, self.window)
        self._latest_points = window.shift_layer(self._latest_points, self.window)
        self._hit_counts = window.shift_layer(self._hit_counts, self.window)
        self._hit_stamps = window.shift_layer(self._hit_stamps, self.window)
        self.window = window

    def _find_departed_obstacles(self, cells: np.ndarray, observation: Observation) -> np.ndarray:
        """Return for the flat indices `cells` whether the camera sees through the obstacle, or finds it low enough.

        Visible ground proves nothing by itself: an overhang above it may have left the view.
        """
        shape = get_shape(observation.depth)
        nearest_depths = cv2.erode(np.nan_to_num(observation.depth, nan=np.inf), CLEARING_KERNEL)
        is_ground = observation.states.take(cells) == Cell.GROUND
        to_optical = observation.camera_pose.invert()

        def cast_rays(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            x, y, z = to_optical.transform_points(points.reshape(-1, 3)[cells]).T
            pixels = observation.camera.project_points(x, y, z, shape)
            depths = nearest_depths.take(pixels)
            is_beyond = depths > z + CLEARING_MARGIN_METERS + 2 * observation.noise * z * z
            is_open_space = is_ground & (z > MIN_SENSOR_RANGE_METERS)
            return pixels, (pixels >= 0) & np.where(np.isinf(depths), is_open_space, is_beyond)

        lowest_pixels, is_lowest_clear = cast_rays(self.lowest_points)
        latest_pixels, is_latest_clear = cast_rays(self._latest_points)
        # An obstacle that was last seen at the image border has more probably left the view than moved.
        is_latest_clear &= ~get_border_mask(shape).take(latest_pixels)
        ground_heights = observation.heights.take(cells) + observation.robot_pose.translation[2]
        is_low = is_ground & (self.lowest_points.reshape(-1, 3)[cells, 2] - ground_heights < self._max_step)
        return is_low | is_lowest_clear | ((lowest_pixels < 0) & is_latest_clear)
