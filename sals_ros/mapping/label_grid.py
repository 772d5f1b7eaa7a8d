"""The rolling grid of class evidence, and the cost that it gives each cell."""

import statistics
from collections import deque

import numpy as np

from sals_ros.core.frame import get_shape
from sals_ros.core.settings import LocatorSettings
from sals_ros.mapping.grid_window import GridWindow, open_mask
from sals_ros.mapping.label_filter import remove_unknown_artifacts
from sals_ros.mapping.observation import Cell, Observation, project_cells
from sals_ros.mapping.pose import Pose
from sals_ros.mapping.traversability import TraversabilityPolicy

MAX_WALKABLE_COST = 49
UNKNOWN_COST = 75
LETHAL_COST = 100
MAX_VOTE_COUNT = 4
MIN_PROHIBITED_CELL_COUNT = 2  # per side; an explicit prohibition counts even where it is narrower than max_gap
TIMEOUT_FRACTION = 0.8  # of max_age; the rest is for the next depth frame to arrive and be processed
TIMEOUT_INTERVAL_COUNT = 2.5  # label intervals without labels, after which the segmenter counts as stopped


class LabelGrid:
    """Each cell has a majority class, whose votes other labels cancel. The newest labels override it if dearer.

    A new hazard therefore counts at once, but a passing error is not remembered in the blind zone.
    """

    def __init__(self, window: GridWindow, settings: LocatorSettings, policy: TraversabilityPolicy) -> None:
        self._window = window
        self._settings = settings
        self._policy = policy
        self.class_ids = np.zeros(window.shape, np.uint16)
        self._majority_ids = np.zeros(window.shape, np.uint16)
        self.vote_counts = np.zeros(window.shape, np.uint8)  # 0 where no label has covered the cell
        self.stamp: int | None = None  # of the newest labels
        self.revision = 0
        self._arrival_stamps: deque[int] = deque(maxlen=6)  # of the newest depth frame when labels arrived

    def move_window(self, window: GridWindow) -> None:
        self.class_ids = window.shift_layer(self.class_ids, self._window)
        self._majority_ids = window.shift_layer(self._majority_ids, self._window)
        self.vote_counts = window.shift_layer(self.vote_counts, self._window)
        self._window = window

    def clear_evidence(self) -> None:
        self.class_ids[:] = 0
        self._majority_ids[:] = 0
        self.vote_counts[:] = 0

    def add_labels(self, class_ids: np.ndarray, revision: int, observation: Observation, camera_pose: Pose) -> None:
        """Vote for the cells that are ground in `observation`, as a camera at `camera_pose` sees them."""
        if revision != self.revision:
            self.revision = revision
            self.clear_evidence()
        class_ids = remove_unknown_artifacts(class_ids, observation.is_off_ground)
        source = observation.window
        base_height = float(observation.robot_pose.translation[2])
        shape = get_shape(class_ids)
        pixels = project_cells(source, observation.heights, observation.camera, camera_pose, base_height, shape)
        is_labeled = self._window.shift_layer((pixels >= 0) & (observation.states == Cell.GROUND), source)
        new_ids = self._window.shift_layer(class_ids.take(pixels), source)[is_labeled]
        votes = self.vote_counts[is_labeled]
        is_same = new_ids == self._majority_ids[is_labeled]
        majority_ids = np.where(votes <= 1, new_ids, self._majority_ids[is_labeled])
        self._majority_ids[is_labeled] = majority_ids
        self.vote_counts[is_labeled] = np.where(
            is_same, np.minimum(votes + 1, MAX_VOTE_COUNT), np.maximum(votes, 2) - 1
        )
        is_dearer = self._get_class_costs(new_ids) > self._get_class_costs(majority_ids)
        self.class_ids = self._majority_ids.copy()
        self.class_ids[is_labeled] = np.where(is_dearer, new_ids, majority_ids)

    def record_arrival(self, stamp: int, depth_stamp: int) -> None:
        """Record that the labels of `stamp` were added while `depth_stamp` was the newest depth frame."""
        self.stamp = stamp
        self._arrival_stamps.append(depth_stamp)

    def describe_staleness(self, depth_stamp: int) -> str:
        """Return why the labels are too old for `depth_stamp`, or an empty string. A slow segmenter gets longer."""
        if self.stamp is None:
            return "no dense labels have arrived from the segmenter"
        age = (depth_stamp - self.stamp) / 1e9
        intervals = np.diff(self._arrival_stamps).tolist() or [0]
        min_timeout = TIMEOUT_FRACTION * self._settings.max_age * 1e9
        timeout = max(min_timeout, TIMEOUT_INTERVAL_COUNT * statistics.median_low(intervals))
        if age > self._settings.max_label_age or depth_stamp - self._arrival_stamps[-1] >= timeout:
            return f"stale: the newest dense labels are {age:.1f} s old"
        return ""

    def compute_costs(self) -> np.ndarray:
        """Return NxN int8 costs of the cells' classes. Specks that are not walkable get `MAX_WALKABLE_COST`."""
        costs = self._get_class_costs(self.class_ids)
        is_blocked = (costs > MAX_WALKABLE_COST) & (self.vote_counts > 0)
        is_prohibited = np.zeros_like(is_blocked)
        for class_id in np.unique(self.class_ids[costs == LETHAL_COST]).tolist():
            if self._policy.decide_gait(class_id).gait:
                is_prohibited |= self.class_ids == class_id
        gap_cell_count = self._window.count_cells(self._settings.max_gap)
        is_kept = open_mask(is_blocked, gap_cell_count)
        is_kept |= open_mask(is_prohibited, min(gap_cell_count, MIN_PROHIBITED_CELL_COUNT))
        costs[is_blocked & ~is_kept] = MAX_WALKABLE_COST
        return costs

    def _get_class_costs(self, class_ids: np.ndarray) -> np.ndarray:
        counts = np.bincount(class_ids.ravel())
        costs = np.zeros(len(counts), np.int8)
        for class_id in np.flatnonzero(counts).tolist():
            label, gait, _ = self._policy.decide_gait(class_id)
            if gait and gait.walkable:
                costs[class_id] = round(MAX_WALKABLE_COST * (1 - gait.speed / self._policy.max_speed))
            else:
                costs[class_id] = LETHAL_COST if label else UNKNOWN_COST
        return costs.take(class_ids)
