"""The geometry of one depth frame, as a state for each grid cell.

The samples that are continuous with the feet give the ground's height. Samples above it are obstacles. Each cell is
then projected into the frame at that height: the sample there tells whether the ground is present, hidden or absent.
This also covers distant cells, which lie between the samples.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import cv2
import numpy as np

from sals_ros.core.frame import Shape, get_shape
from sals_ros.core.settings import LocatorSettings
from sals_ros.mapping.camera_model import CameraModel, compute_rays
from sals_ros.mapping.depth_samples import estimate_noise, find_holes, reduce_depth
from sals_ros.mapping.grid_window import GridWindow, dilate_mask, open_mask
from sals_ros.mapping.ground_scan import GroundScan, Samples, scan_ground
from sals_ros.mapping.ground_surface import estimate_ground_heights, find_steep_cells, get_step_bases
from sals_ros.mapping.pose import Pose

DEFAULT_HEADROOM_METERS = 0.3  # above the camera, if robot_height is 0
STEP_DEVIATION_COUNT = 2.5  # of a sample's height, added to max_step in quadrature
MIN_STEP_DEVIATION_COUNT = 5.0  # a lower threshold would report noise
MIN_STEP_METERS = 0.02
MIN_OBSTACLE_SAMPLE_COUNT = 3  # within 3x3 cells
MIN_OBSTACLE_AREA = 4e-4  # square metres within 3x3 cells; less is a speckle
BORDER_FRACTIONS = (0.06, 0.1)  # of the height and width; registration leaves bands without depth there
LEVEL_TOLERANCE_METERS = 0.01


class Cell(IntEnum):
    OUT_OF_VIEW = 0
    GROUND = 1
    OCCLUDED = 2
    NO_DEPTH = 3
    OBSTACLE = 4  # this and the following states are lethal
    DROP = 5
    STEEP = 6


class Obstacles(NamedTuple):
    cells: np.ndarray  # K flat indices
    points: np.ndarray  # Kx3; the mean of each cell's obstacle samples, in the grid's frame


@dataclass(frozen=True, eq=False)
class Observation:
    stamp: int
    window: GridWindow
    camera: CameraModel
    camera_pose: Pose  # from the optical frame to the grid's
    robot_pose: Pose  # from ground_frame to the grid's frame
    depth: np.ndarray  # the samples, hxw
    noise: float  # see `estimate_noise`
    states: np.ndarray  # NxN uint8 of `Cell`
    heights: np.ndarray  # NxN; of the ground above the feet
    obstacles: Obstacles
    ground_cells: np.ndarray  # hxw; the flat cell index of each sample on the ground, or -1
    is_off_ground: np.ndarray  # hxw; the sample is on an obstacle, in a pit or above the horizon


def project_cells(
    window: GridWindow, heights: np.ndarray, camera: CameraModel, camera_pose: Pose, base_height: float, shape: Shape
) -> np.ndarray:
    """Return each cell's flat pixel index in an image of `shape`, or -1. `heights` are above `base_height`."""
    x, y = window.get_centers()
    offsets = camera_pose.rotation.T @ (np.array([*window.origin, base_height]) - camera_pose.translation)
    optical_x, optical_y, optical_z = (
        (x * along_x + offset) + y * along_y + heights * along_z
        for (along_x, along_y, along_z), offset in zip(camera_pose.rotation.T.tolist(), offsets.tolist(), strict=True)
    )
    return camera.project_points(optical_x, optical_y, optical_z, shape)


def get_border_mask(shape: Shape) -> np.ndarray:
    row_count, column_count = (round(side * fraction) for side, fraction in zip(shape, BORDER_FRACTIONS, strict=True))
    is_border = np.ones(shape, bool)
    is_border[row_count : shape[0] - row_count, column_count : shape[1] - column_count] = False
    return is_border


def observe_depth(
    stamp: int, depth: np.ndarray, camera: CameraModel, mounting: Pose, robot_pose: Pose, settings: LocatorSettings
) -> Observation:
    """Classify the cells around the camera. `mounting` is its pose in `ground_frame`."""
    camera_pose = robot_pose @ mounting
    window = GridWindow.from_settings(settings).center_on(camera_pose.translation)
    base_height = float(robot_pose.translation[2])
    camera_height = float(camera_pose.translation[2]) - base_height
    depth = reduce_depth(depth)
    shape = get_shape(depth)
    noise = estimate_noise(depth)
    sample_angle = float(camera.shape[0] / shape[0] / camera.focal_length[1])
    directions = cv2.split(cv2.transform(compute_rays(camera, shape), camera_pose.rotation))
    samples = locate_samples(depth, directions, noise, camera_height, settings)
    level_rotation = Pose.from_planar(yaw=-robot_pose.yaw).rotation @ camera_pose.rotation
    scan = scan_ground(samples, level_rotation, camera_height, sample_angle, settings)

    cells, is_in_grid = bin_samples(samples, window, camera_pose.translation)
    clearance = settings.robot_height or float(mounting.translation[2]) + DEFAULT_HEADROOM_METERS
    heights, is_supported = estimate_ground_heights(samples, scan, cells, is_in_grid, window, clearance)
    elevations = samples.z - heights.take(cells)
    is_raised = is_in_grid & (samples.z - get_step_bases(heights, window, settings).take(cells) > samples.max_step)
    is_raised &= elevations < clearance
    obstacles = find_obstacles(samples, is_raised, cells, (depth * sample_angle) ** 2, window)
    obstacles.points[:] += (*camera_pose.translation[:2], base_height)
    is_obstacle = np.zeros(window.shape, bool)
    is_obstacle.flat[obstacles.cells] = True

    is_on_obstacle = is_in_grid & dilate_mask(is_obstacle).take(cells)
    pixels = project_cells(window, heights, camera, camera_pose, base_height, shape)
    is_hole = find_holes(depth)
    is_blind = is_hole & (get_border_mask(shape) | (-directions[2] * settings.min_depth > camera_height))
    # A face that is cut off by the image border may be a low step, so the ground behind it is merely out of view.
    pixels[(is_blind | (scan.is_truncated_face & ~is_on_obstacle & (elevations > 0))).take(pixels)] = -1
    states = classify_cells(
        samples, scan, cells, is_on_obstacle, is_hole, pixels, heights, window.count_cells(settings.max_gap)
    )
    states[(states == Cell.GROUND) & find_steep_cells(heights, is_supported, window, settings.max_slope)] = Cell.STEEP
    states[is_obstacle] = Cell.OBSTACLE

    is_level = is_in_grid & ~is_on_obstacle & (np.abs(elevations) < 2 * LEVEL_TOLERANCE_METERS + 3 * samples.deviation)
    ground_cells = np.where(is_level, cells, -1)
    is_off_ground = is_on_obstacle | scan.is_truncated_face | (np.abs(elevations) > samples.max_step)
    is_off_ground |= is_hole & (directions[2] > 0)
    return Observation(
        stamp,
        window,
        camera,
        camera_pose,
        robot_pose,
        depth,
        noise,
        states,
        heights,
        obstacles,
        ground_cells,
        is_off_ground,
    )


def locate_samples(
    depth: np.ndarray, directions: Sequence[np.ndarray], noise: float, camera_height: float, settings: LocatorSettings
) -> Samples:
    """`directions` are the x, y and z of the rays, in the axes of the grid's frame."""
    x, y, z = (depth * direction for direction in directions)
    deviation = noise * depth * np.abs(z)
    max_step = np.sqrt(max(settings.max_step, MIN_STEP_METERS) ** 2 + (STEP_DEVIATION_COUNT * deviation) ** 2)
    max_step = np.maximum(max_step, MIN_STEP_DEVIATION_COUNT * deviation)
    return Samples(x, y, z + camera_height, deviation, max_step)


def bin_samples(samples: Samples, window: GridWindow, camera_position: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each sample's flat cell index, clamped to the grid, and whether it is valid and inside."""
    offset_x, offset_y = (camera_position[:2] - window.origin).tolist()
    columns = (samples.x + offset_x) / window.resolution
    rows = (samples.y + offset_y) / window.resolution
    is_in_grid = (np.minimum(columns, rows) >= 0) & (np.maximum(columns, rows) < window.cell_count)
    columns, rows = (np.fmin(np.fmax(axis, 0), window.cell_count - 1).astype(np.int32) for axis in (columns, rows))
    return rows * window.cell_count + columns, is_in_grid


def find_obstacles(
    samples: Samples, is_raised: np.ndarray, cells: np.ndarray, areas: np.ndarray, window: GridWindow
) -> Obstacles:
    """Return the cells with enough raised samples, and their mean in the coordinates of `samples`."""
    raised_cells = cells[is_raised]

    def sum_by_cell(values: np.ndarray | None) -> np.ndarray:
        weights = None if values is None else values[is_raised]
        return np.bincount(raised_cells, weights, window.cell_count**2).astype(np.float32).reshape(window.shape)

    counts = sum_by_cell(None)
    nearby_counts, nearby_areas = (
        cv2.boxFilter(sums, -1, (3, 3), normalize=False) for sums in (counts, sum_by_cell(areas))
    )
    is_obstacle = (counts > 0) & (nearby_counts >= MIN_OBSTACLE_SAMPLE_COUNT) & (nearby_areas >= MIN_OBSTACLE_AREA)
    indices = np.flatnonzero(is_obstacle)
    sums = np.stack([sum_by_cell(axis).take(indices) for axis in (samples.x, samples.y, samples.z)], 1, dtype=float)
    return Obstacles(indices, sums / counts.take(indices)[:, None])


def classify_cells(
    samples: Samples,
    scan: GroundScan,
    cells: np.ndarray,
    is_on_obstacle: np.ndarray,
    is_hole: np.ndarray,
    pixels: np.ndarray,
    heights: np.ndarray,
    gap_cell_count: int,
) -> np.ndarray:
    """Return each cell's state from the sample in its line of sight, `pixels`, which is -1 out of view."""
    is_in_view = pixels >= 0
    falls = heights - samples.z.take(pixels)
    max_step = samples.max_step.take(pixels)
    landing_cells = cells.take(pixels)
    is_drop = is_in_view & (falls > max_step)
    is_wall = np.zeros(heights.shape, bool)
    is_wall.flat[landing_cells[is_drop]] = True
    is_wall.flat[cells[scan.is_pit_wall]] = True
    tolerances = LEVEL_TOLERANCE_METERS + 2 * samples.deviation.take(pixels)
    is_drop |= is_in_view & (falls > tolerances) & dilate_mask(is_wall).take(landing_cells)
    is_occluded = is_in_view & (-falls > np.where(is_on_obstacle.take(pixels), tolerances, max_step))
    has_no_depth = is_in_view & is_hole.take(pixels)
    is_gap = open_mask(is_drop | is_occluded | has_no_depth, gap_cell_count)
    states = is_in_view.astype(np.uint8)
    states[is_gap] = Cell.OCCLUDED  # includes the band without depth that a stereo camera leaves beside an object
    states[open_mask(is_drop | has_no_depth, gap_cell_count)] = Cell.NO_DEPTH
    states[is_gap & is_drop] = Cell.DROP
    return states
