"""The terrain stage: depth, poses and dense labels in; the terrain ahead, a costmap and obstacle points out.

    policy = TraversabilityPolicy(TerrainTable.read(settings.terrains))
    policy.set_classes([(class_id, name, chosen_gait), ...])  # again after each change, as is the next line
    policy.set_merged_classes([(class_id, merged_name), ...])
    mapper = TerrainMapper(settings, policy)
    mapper.add_depth(stamp, depth, camera, camera_pose, odometry_pose)  # every depth frame
    mapper.add_segmentation(stamp, segmentation, image)  # at any rate, before or after the depth of that stamp
    terrain = mapper.get_terrain()

Stamps are nanoseconds, and `pose` defines the two poses. The grid's frame is the odometry frame, or `ground_frame`
without odometry. The stage reads no clock: the caller judges whether the newest depth frame is recent.
"""

from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sals_ros.core.errors import SalsError
from sals_ros.core.frame import get_shape
from sals_ros.core.mask import Mask
from sals_ros.core.segmentation import Segmentation
from sals_ros.core.settings import LocatorSettings
from sals_ros.mapping.camera_model import CameraModel
from sals_ros.mapping.continuity import JumpDetector
from sals_ros.mapping.elevation_grid import ElevationGrid
from sals_ros.mapping.footprint import FootprintRecorder
from sals_ros.mapping.grid_window import GridWindow
from sals_ros.mapping.label_grid import LETHAL_COST, LabelGrid
from sals_ros.mapping.localization import check_alignment
from sals_ros.mapping.observation import Cell, Observation, observe_depth
from sals_ros.mapping.pose import Pose
from sals_ros.mapping.terrain import Terrain, assess_terrain
from sals_ros.mapping.traversability import TraversabilityPolicy

UNOBSERVED_COST = -1
MIN_DEPTH_SIDE = 16  # pixels
MAX_OBSERVATION_COUNT = 100
MAX_LABEL_OFFSET_SECONDS = 0.3  # between labels and the nearest depth frame, unless depth_tolerance is greater
MAX_KEYFRAME_OFFSET_NS = 100_000_000
MIN_POINT_HEIGHT_METERS = 0.2  # above the ground, so that a consumer's height filter keeps drops and flat hazards


@dataclass(frozen=True, eq=False)
class Costmap:
    """`costs[row, column]` is the cell whose lower corner is at `origin + resolution * (column, row)`."""

    costs: np.ndarray  # NxN int8: -1 unobserved; 0-49 walkable; 50-99 level, of unknown class; 100 lethal
    resolution: float  # metres per cell
    origin: np.ndarray  # (x, y) in the grid's frame
    robot_pose: Pose  # from ground_frame to the grid's frame
    camera_pose: Pose  # from the optical frame to the grid's frame


class PendingLabels(NamedTuple):
    stamp: int
    segmentation: Segmentation
    image: np.ndarray | None


class TerrainMapper:
    """Not thread-safe."""

    def __init__(self, settings: LocatorSettings, policy: TraversabilityPolicy) -> None:
        self._settings = settings
        self._policy = policy
        self._jump_detector = JumpDetector()
        self._pending_labels: deque[PendingLabels] = deque(maxlen=8)  # that are ahead of the depth
        self._has_odometry = False
        self._is_frozen = False
        self.reset()

    def reset(self) -> None:
        """Forget the map, the labels and the keyframes."""
        self._observations: deque[Observation] = deque(maxlen=MAX_OBSERVATION_COUNT)
        self._grid: ElevationGrid | None = None
        self._labels = LabelGrid(GridWindow.from_settings(self._settings), self._settings, self._policy)
        self._footprint = FootprintRecorder(self._settings.look_width)
        self._label_error = ""

    def add_depth(
        self, stamp: int, depth: np.ndarray, camera: CameraModel, camera_pose: Pose, odometry_pose: Pose | None = None
    ) -> None:
        """Add HxW metres, NaN where invalid, with `camera`'s field of view. A jump in time or pose resets the map.

        Without `odometry_pose`, the map holds this frame only.
        """
        if depth.ndim != 2 or depth.dtype.kind != "f" or min(depth.shape) < MIN_DEPTH_SIDE:
            raise SalsError(
                f"depth must be an HxW array of float metres with sides of at least {MIN_DEPTH_SIDE} pixels, "
                f"not {depth.dtype} of shape {depth.shape}"
            )
        camera.check_image_shape(get_shape(depth))
        if self._jump_detector.detect_jump(stamp, odometry_pose):
            self.reset()
        self._is_frozen = bool(self._observations) and stamp <= self._observations[-1].stamp
        if self._is_frozen:
            return
        self._has_odometry = odometry_pose is not None
        robot_pose = odometry_pose or Pose.from_planar()
        observation = observe_depth(stamp, depth, camera, camera_pose, robot_pose, self._settings)
        self._observations.append(observation)
        while stamp - self._observations[0].stamp > self._settings.max_label_age * 1e9:
            self._observations.popleft()
        if self._grid and self._has_odometry:
            self._grid.add_observation(observation)
        else:
            self._grid = ElevationGrid(observation, self._settings.max_step)
        self._labels.move_window(observation.window)
        self._footprint.add_position(robot_pose.translation)
        self._fuse_pending_labels()

    def add_segmentation(self, stamp: int, segmentation: Segmentation, image: np.ndarray | None = None) -> None:
        """Add the labels of the colour frame of `stamp`. `get_driven_regions` needs its RGB `image`."""
        self._pending_labels.append(PendingLabels(stamp, segmentation, image))
        self._fuse_pending_labels()

    def get_terrain(self) -> Terrain:
        """Assess the look-ahead region at the newest depth frame."""
        if self._grid is None:
            return Terrain("no depth has arrived")
        if self._is_frozen:
            return Terrain("stale: the depth frames' stamps do not advance")
        observation = self._observations[-1]
        if self._label_error and self._labels.describe_staleness(observation.stamp):
            return Terrain(self._label_error)
        return assess_terrain(observation, self._grid, self._labels, self._settings, self._policy)

    def get_costmap(self) -> Costmap:
        """Return the costmap. Before the first depth frame, every cell is unobserved."""
        if self._grid is None:
            window = GridWindow.from_settings(self._settings).center_on(np.zeros(2))
            costs = np.full(window.shape, UNOBSERVED_COST, np.int8)
            return Costmap(costs, window.resolution, window.origin, Pose.from_planar(), Pose.from_mounting(0, 0, 0))
        costs = self._labels.compute_costs()
        costs[self._grid.states != Cell.GROUND] = UNOBSERVED_COST
        costs[self._grid.states >= Cell.OBSTACLE] = LETHAL_COST
        observation = self._observations[-1]
        window = observation.window
        return Costmap(costs, window.resolution, window.origin, observation.robot_pose, observation.camera_pose)

    def get_obstacle_points(self) -> np.ndarray:
        """Return Kx3 float32 points in the grid's frame, one above the centre of each lethal cell."""
        if self._grid is None:
            return np.empty((0, 3), np.float32)
        costmap = self.get_costmap()
        rows, columns = np.nonzero(costmap.costs == LETHAL_COST)
        z = self._grid.heights[rows, columns] + MIN_POINT_HEIGHT_METERS
        is_obstacle = self._grid.states[rows, columns] == Cell.OBSTACLE
        z = np.where(is_obstacle, np.maximum(z, self._grid.lowest_points[rows, columns, 2]), z)
        centers = costmap.origin + costmap.resolution * (np.stack([columns, rows], 1) + 0.5)
        return np.column_stack([centers, z]).astype(np.float32)

    def get_driven_regions(self) -> list[tuple[np.ndarray, Mask]]:
        """Return up to 4 RGB keyframes, each with the mask of the last metre driven. Raise `SalsError` without one."""
        if not self._has_odometry:
            raise SalsError("the ground that was driven over is unknown without odometry; give an odometry topic or TF")
        return self._footprint.get_regions()

    def _fuse_pending_labels(self) -> None:
        """Fuse the labels that the depth has caught up with."""
        if not self._observations:
            return
        newest_stamp = self._observations[-1].stamp
        for _ in range(len(self._pending_labels)):
            labels = self._pending_labels.popleft()
            lead_seconds = (labels.stamp - newest_stamp) / 1e9
            if self._settings.depth_tolerance < lead_seconds < self._settings.max_label_age:
                self._pending_labels.append(labels)
                continue
            try:
                self._fuse_labels(*labels)
            except SalsError as error:
                self._label_error = str(error)

    def _fuse_labels(self, stamp: int, segmentation: Segmentation, image: np.ndarray | None) -> None:
        is_new_frame = self._labels.stamp is None or stamp > self._labels.stamp
        if not is_new_frame and segmentation.revision == self._labels.revision:
            return
        nearest, *others = sorted(self._observations, key=lambda observation: abs(observation.stamp - stamp))
        offset = stamp - nearest.stamp
        if abs(offset) > max(MAX_LABEL_OFFSET_SECONDS, self._settings.depth_tolerance) * 1e9:
            raise SalsError(
                f"stale or unmatched: the dense labels' stamp is {(stamp - self._observations[-1].stamp) / 1e9:+.2f} s "
                "from the newest depth frame's"
            )
        check_alignment(nearest.camera.shape, segmentation.shape)
        camera_pose = nearest.camera_pose
        if opposite := next((other for other in others if (other.stamp - stamp) * offset > 0), None):
            camera_pose = camera_pose.interpolate(opposite.camera_pose, offset / (opposite.stamp - nearest.stamp))
        if not self._has_odometry:
            self._labels.clear_evidence()
        elif image is not None and abs(offset) <= MAX_KEYFRAME_OFFSET_NS:
            self._footprint.add_keyframe(image, nearest)
        self._labels.add_labels(segmentation.class_ids, segmentation.revision, nearest, camera_pose)
        if is_new_frame:  # not a frame that was labelled again after a lesson
            self._labels.record_arrival(stamp, self._observations[-1].stamp)
        self._label_error = ""
