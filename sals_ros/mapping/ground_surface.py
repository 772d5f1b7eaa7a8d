"""The ground's height in each cell of one frame, and its steps and slopes."""

import math

import cv2
import numpy as np

from sals_ros.core.settings import LocatorSettings
from sals_ros.mapping.grid_window import GridWindow, dilate_mask, fill_from_nearest
from sals_ros.mapping.ground_scan import GroundScan, Samples

MAX_SUPPORT_DISTANCE = 2  # cells, between a measured cell and one whose height counts as measured
MAX_STEP_RUN_METERS = 0.2  # a rise within this distance counts as one step
SLOPE_WINDOW_METERS = 0.7
MIN_SLOPE_WINDOW_SIZE = 7  # elements; a step covers less than half of them
SLOPE_TOLERANCE_DEGREES = 0.5
GRADIENT_LEVELS = 64  # per unit of gradient, in the 8 bits that OpenCV's large median filter accepts


def estimate_ground_heights(
    samples: Samples, scan: GroundScan, cells: np.ndarray, is_in_grid: np.ndarray, window: GridWindow, clearance: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the ground's height in every cell, continued from the nearest measured one, and where it is measured."""
    is_ground = scan.is_ground & is_in_grid
    lowest = np.full(window.cell_count**2, np.inf, np.float32)
    np.minimum.at(lowest, cells[is_ground], samples.z[is_ground])
    spans = samples.z - lowest.take(cells)
    # The foot of a wall is continuous with the ground, but would raise it.
    is_face = (spans > samples.max_step) & (spans < clearance) | scan.is_pit_wall | scan.is_truncated_face
    has_face = np.zeros(window.shape, bool)
    has_face.flat[cells[is_face & is_in_grid]] = True
    is_ground &= ~dilate_mask(has_face).take(cells)
    if not is_ground.any():
        return np.zeros(window.shape, np.float32), np.zeros(window.shape, bool)
    counts, sums = (
        np.bincount(cells[is_ground], weights, window.cell_count**2).astype(np.float32).reshape(window.shape)
        for weights in (None, samples.z[is_ground])
    )
    is_measured = counts > 0
    means = sums / np.maximum(counts, 1)
    smoothed = cv2.blur(means, (3, 3)) / np.maximum(cv2.blur(is_measured.astype(np.float32), (3, 3)), 1e-3)
    heights, distances = fill_from_nearest(smoothed, is_measured)
    return heights, distances <= MAX_SUPPORT_DISTANCE


def get_step_bases(heights: np.ndarray, window: GridWindow, settings: LocatorSettings) -> np.ndarray:
    """Return the lowest ground near each cell. The radius keeps the rise of a permitted ramp below half a step."""
    gradient = max(math.tan(math.radians(settings.max_slope)), 1e-3)
    radius = int(min(MAX_STEP_RUN_METERS, settings.max_step / (2 * math.sqrt(2) * gradient)) / window.resolution)
    return cv2.erode(heights, np.ones((2 * radius + 1, 2 * radius + 1), np.uint8))


def find_steep_cells(heights: np.ndarray, is_supported: np.ndarray, window: GridWindow, max_slope: float) -> np.ndarray:
    """Return where the ground slopes by more than `max_slope` degrees.

    The median of the gradients ignores noise and a single step, and keeps the foot of a ramp in position.
    """
    half_shape = (window.cell_count // 2, window.cell_count // 2)
    spacing = 2 * window.resolution
    measured = cv2.resize(np.where(is_supported, heights, np.float32("nan")), half_shape, interpolation=cv2.INTER_AREA)
    kernel_size = max(2 * round(SLOPE_WINDOW_METERS / spacing / 2) + 1, MIN_SLOPE_WINDOW_SIZE)
    components = []
    for gradient in np.gradient(measured, spacing):
        levels = np.rint(np.nan_to_num(gradient) * GRADIENT_LEVELS + 128).clip(0, 255).astype(np.uint8)
        components.append(cv2.medianBlur(levels, kernel_size).astype(np.float32) - 128)
    is_steep = np.hypot(*components) > GRADIENT_LEVELS * math.tan(math.radians(max_slope + SLOPE_TOLERANCE_DEGREES))
    return is_steep.repeat(2, 0).repeat(2, 1)
