"""Assessment of the look-ahead region."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sals_ros.core.settings import LocatorSettings
from sals_ros.mapping.elevation_grid import ElevationGrid
from sals_ros.mapping.label_grid import MAX_WALKABLE_COST, LabelGrid
from sals_ros.mapping.observation import Cell, Observation
from sals_ros.mapping.pose import Pose
from sals_ros.mapping.traversability import Gait, GaitDecision, TraversabilityPolicy

MIN_LABELED_FRACTION = 0.5  # of a row of the region, and of its visible length; the rest has just come into view
CAUSE_PRIORITY_METERS = 0.3  # a geometric hazard explains a class or a gap that precedes it by less
MIN_REPORTED_OFFSET_METERS = 0.05  # to the side
UNLABELED_DECISION = GaitDecision("", None, "the ground has no labels yet")


@dataclass(frozen=True)
class Terrain:
    reason: str  # why it is not walkable; empty if it is
    label: str = ""  # the class that decides the gait
    distance: float = math.nan  # median optical z of the ground in metres
    ahead: float = math.nan  # level metres from under the camera to the first visible ground
    slope: float = math.nan  # radians
    gait: Gait | None = None
    free_distance: float = 0.0  # level metres from under the camera to the first cell that is not walkable

    @property
    def walkable(self) -> bool:
        return not self.reason


class Hazard(NamedTuple):
    distance: float  # level metres from under the camera
    reason: str
    decision: GaitDecision | None = None  # if its class is the cause


class Corridor:
    """The cells of the look-ahead region, from near to far."""

    def __init__(self, observation: Observation, settings: LocatorSettings) -> None:
        window = observation.window
        camera_x, camera_y = observation.camera_pose.translation[:2] - window.origin
        to_corridor = Pose.from_planar(camera_x, camera_y, observation.robot_pose.yaw).invert()
        x, y = window.get_centers()
        ahead, left = (
            (x * along_x + offset) + y * along_y
            for (along_x, along_y, _), offset in zip(
                to_corridor.rotation[:2].tolist(), to_corridor.translation[:2].tolist(), strict=True
            )
        )
        self.half_cell = window.resolution / 2
        is_inside = np.abs(left) <= settings.look_width / 2 + self.half_cell
        cells = np.flatnonzero(is_inside & (ahead >= settings.look_near) & (ahead <= settings.look_far))
        self.cells = cells[np.argsort(ahead.take(cells))]
        self.ahead = ahead.take(self.cells)
        self.left = left.take(self.cells)

    def get_values(self, layer: np.ndarray) -> np.ndarray:
        return layer.take(self.cells)

    def locate_hazard(self, is_hazard: np.ndarray, cause: str) -> Hazard:
        """Describe the nearest of the cells `is_hazard`."""
        nearest = float(self.ahead[is_hazard.argmax()])
        left = float(self.left[is_hazard & (self.ahead < nearest + 4 * self.half_cell)].mean())
        distance = max(nearest - self.half_cell, min(nearest, 0))
        side = (
            ""
            if abs(left) < MIN_REPORTED_OFFSET_METERS
            else f", {abs(left):.2f} m to the {'left' if left > 0 else 'right'}"
        )
        return Hazard(distance, f"{distance:.2f} m ahead{side}: {cause}")


def assess_terrain(
    observation: Observation,
    grid: ElevationGrid,
    labels: LabelGrid,
    settings: LocatorSettings,
    policy: TraversabilityPolicy,
) -> Terrain:
    """Assess the region as far as `observation` sees it. Remembered hazards count outside the view too."""
    corridor = Corridor(observation, settings)
    states = corridor.get_values(observation.states)
    hazard = find_geometric_hazard(corridor, observation, grid, settings)
    end = hazard.distance if hazard else find_view_end(corridor, states, settings)
    is_ground = (states == Cell.GROUND) & (corridor.ahead <= end)
    if not is_ground.any():
        if hazard:
            return Terrain(hazard.reason, free_distance=hazard.distance)
        return Terrain(
            f"the camera sees no ground between look_near={settings.look_near:g} and look_far={settings.look_far:g} m"
        )
    start = float(corridor.ahead[is_ground][0])
    distance, slope = measure_ground(corridor, is_ground, observation)
    if staleness := labels.describe_staleness(observation.stamp):
        return Terrain(f"{staleness}; {hazard.reason}" if hazard else staleness, "", distance, start, slope)

    is_labeled = corridor.get_values(labels.vote_counts) > 0
    class_ids = corridor.get_values(labels.class_ids)[is_labeled & is_ground]
    decision = select_gait(class_ids, observation.window.count_cells(settings.max_gap), policy)
    labeled_end = find_labeled_end(corridor, is_ground, is_labeled)
    class_hazard = find_class_hazard(corridor, labels, is_labeled, policy)
    if not class_hazard and decision.reason:
        class_hazard = Hazard(start, f"{start:.2f} m ahead: {decision.reason}")
    if not class_hazard and labeled_end < start + MIN_LABELED_FRACTION * (end - start):
        class_hazard = Hazard(labeled_end, f"{labeled_end:.2f} m ahead: {UNLABELED_DECISION.reason}")
    free_distance = min(end, labeled_end, class_hazard.distance if class_hazard else end)
    if class_hazard and (not hazard or class_hazard.distance < hazard.distance - CAUSE_PRIORITY_METERS):
        hazard = class_hazard
        decision = class_hazard.decision or decision
    reason = hazard.reason if hazard else ""
    return Terrain(reason, decision.label, distance, start, slope, decision.gait, free_distance)


def find_view_end(corridor: Corridor, states: np.ndarray, settings: LocatorSettings) -> float:
    """Return where the middle of the region leaves the view, or minus infinity if it never enters it."""
    is_central = np.abs(corridor.left) <= settings.look_width / 4 + corridor.half_cell
    is_visible = states != Cell.OUT_OF_VIEW
    visible_ahead = corridor.ahead[is_central & is_visible]
    if not len(visible_ahead):
        return -math.inf
    is_beyond = is_central & ~is_visible & (corridor.ahead > (visible_ahead[0] + visible_ahead[-1]) / 2)
    return float(corridor.ahead[is_beyond][0]) - corridor.half_cell if is_beyond.any() else settings.look_far


def find_class_hazard(
    corridor: Corridor, labels: LabelGrid, is_labeled: np.ndarray, policy: TraversabilityPolicy
) -> Hazard | None:
    """Return the nearest area whose class is not walkable."""
    is_blocked = is_labeled & (corridor.get_values(labels.compute_costs()) > MAX_WALKABLE_COST)
    if not is_blocked.any():
        return None
    class_ids = corridor.get_values(labels.class_ids)
    class_id = int(class_ids[is_blocked.argmax()])
    decision = policy.decide_gait(class_id)
    # Another thread may have changed the policy since the costs were computed.
    cause = decision.reason or "the classes have changed"
    return corridor.locate_hazard(is_blocked & (class_ids == class_id), cause)._replace(decision=decision)


def find_geometric_hazard(
    corridor: Corridor, observation: Observation, grid: ElevationGrid, settings: LocatorSettings
) -> Hazard | None:
    """Return the nearest lethal cell, or cell that is in view and unobserved."""
    states = corridor.get_values(observation.states)
    remembered = corridor.get_values(grid.states)
    is_remembered = (remembered >= Cell.OBSTACLE) | ((remembered == Cell.NO_DEPTH) & (states == Cell.OUT_OF_VIEW))
    states = np.where(is_remembered, remembered, states)
    is_hazard = states > Cell.GROUND
    if not is_hazard.any():
        return None
    is_near = is_hazard & (corridor.ahead < corridor.ahead[is_hazard.argmax()] + CAUSE_PRIORITY_METERS)
    causes = {
        Cell.OBSTACLE: f"not level: an obstacle or a step above max_step={settings.max_step:g} m",
        Cell.DROP: "not level: a drop",
        Cell.STEEP: f"not level: a slope above max_slope={settings.max_slope:g} degrees",
        Cell.NO_DEPTH: "not observed: the ground has no depth",
        Cell.OCCLUDED: "not observed: the ground is occluded",
    }
    is_lethal = is_near & (states >= Cell.OBSTACLE)
    state = Cell(states[(is_lethal if is_lethal.any() else is_near).argmax()])
    hazard = corridor.locate_hazard(is_near & (states == state), causes[state])
    return hazard._replace(distance=corridor.locate_hazard(is_hazard, "").distance)


def find_labeled_end(corridor: Corridor, is_ground: np.ndarray, is_labeled: np.ndarray) -> float:
    """Return the distance of the first row of ground that labels have not covered, or infinity."""
    start = float(corridor.ahead[is_ground][0])
    row_length = 8 * corridor.half_cell
    rows = ((corridor.ahead[is_ground] - start) / row_length).astype(int)
    is_bare = np.bincount(rows, is_labeled[is_ground]) < MIN_LABELED_FRACTION * np.bincount(rows)
    is_bare[0] &= is_bare[1:2].all()  # the nearest row enters and leaves the view of a pitching camera
    return start + row_length * int(is_bare.argmax()) if is_bare.any() else math.inf


def select_gait(class_ids: np.ndarray, gap_cell_count: int, policy: TraversabilityPolicy) -> GaitDecision:
    """Return the most careful walkable class among `class_ids`, ignoring specks, or else the most frequent class."""
    unique_ids, counts = np.unique(class_ids, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    decisions = [
        policy.decide_gait(int(unique_ids[index]))
        for index in order
        if counts[index] >= min(gap_cell_count**2, counts.max())
    ]
    ranked = [
        (decision.gait.speed, decision.gait.step_length, rank)
        for rank, decision in enumerate(decisions)
        if decision.gait and decision.gait.walkable
    ]
    return decisions[min(ranked)[2] if ranked else 0] if decisions else UNLABELED_DECISION


def measure_ground(corridor: Corridor, is_ground: np.ndarray, observation: Observation) -> tuple[float, float]:
    """Return the median optical z of the samples on the cells `is_ground`, and the slope of their plane in radians."""
    is_selected = np.zeros(observation.states.size + 1, bool)  # the last element is for the index -1
    is_selected[corridor.cells[is_ground]] = True
    depths = observation.depth[::2, ::2][is_selected[observation.ground_cells[::2, ::2]]]
    points = np.stack([corridor.ahead, corridor.left, corridor.get_values(observation.heights)], 1)[is_ground]
    points -= points.mean(0)
    gradient = np.linalg.lstsq(points[:, :2], points[:, 2])[0]
    return float(np.median(depths)) if len(depths) else math.nan, math.atan(math.hypot(*gradient))
