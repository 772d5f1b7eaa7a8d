"""A scan along the image columns, from near to far, for the ground that is continuous with the robot's feet."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from sals_ros.core.settings import LocatorSettings

MIN_GRADIENT_BASELINE_METERS = 0.3
FEET_COLUMN_COUNT = 15  # over which the offset from the feet is averaged, so that noise admits no single column
RAMP_GRADIENT_TOLERANCE = 0.1
EDGE_ROW_COUNT = 3  # over which a sensor blurs an edge
MIN_PIT_FALL_METERS = 0.02  # of the rays, from the near edge of a pit to its far wall
PIT_FALL_DEVIATION_COUNT = 6.0
MIN_WALL_GRADIENT = 0.5
FACE_RUN_METERS = 0.1  # the horizontal distance within which samples belong to one vertical face
MIN_FACE_RISE_METERS = 0.03


class Samples(NamedTuple):
    """The depth samples of a frame. All are HxW and NaN where invalid; x and y are level and start at the camera."""

    x: np.ndarray
    y: np.ndarray
    z: np.ndarray  # metres above the feet
    deviation: np.ndarray  # of z
    max_step: np.ndarray  # the setting, widened for `deviation`


class GroundScan(NamedTuple):
    is_ground: np.ndarray  # HxW; the sample precedes the first step or drop in its column
    is_pit_wall: np.ndarray  # the lowest visible sample of a wall behind hidden ground
    is_truncated_face: np.ndarray  # on a face that the image border cuts off, so that its height is unknown


def scan_ground(
    samples: Samples, rotation: np.ndarray, camera_height: float, sample_angle: float, settings: LocatorSettings
) -> GroundScan:
    """`rotation` maps the optical frame to a level one with x ahead. `sample_angle` is in radians per sample."""
    scan = GroundScan(*np.zeros((3, *samples.z.shape), bool))
    upward = rotation[2, :2] + 0.1 * rotation[0, :2]  # in the image; the heading decides for a camera that faces down

    def orient(image: np.ndarray) -> np.ndarray:
        """Return a view whose rows run from near to far, however the camera is rolled."""
        axis = int(np.argmax(np.abs(upward)))
        return (image if axis else image.T)[:: 1 if upward[axis] > 0 else -1]

    x, y, z, deviation, max_step = map(orient, samples)
    is_valid = ~np.isnan(z)
    indices = get_fill_indices(is_valid)
    distances, heights = (
        cv2.medianBlur(np.nan_to_num(values.take(indices), copy=False), 3)
        for values in (measure_along_columns(x, y, z - camera_height), z)
    )
    gradient = math.tan(math.radians(settings.max_slope))
    allowance = gradient * np.maximum.accumulate(distances)
    falls = np.zeros_like(heights)
    for lag in range(1, EDGE_ROW_COUNT + 1):
        np.maximum(falls[lag:], heights[:-lag] - heights[lag:], out=falls[lag:])
    rises = heights - allowance - np.minimum.accumulate(heights - allowance)
    descents = np.maximum.accumulate(heights + allowance) - allowance - heights
    is_break = np.maximum(np.maximum(rises, descents), falls) > max_step
    is_break[0] = measure_offset_from_feet(distances, heights, gradient) > max_step.take(indices[0])

    is_fall = falls > np.maximum(MIN_PIT_FALL_METERS, PIT_FALL_DEVIATION_COUNT * deviation)
    is_fall &= falls * distances > settings.max_gap * (camera_height - heights)  # it hides more than max_gap
    is_pit_wall = np.zeros(z.shape, bool)
    is_pit_wall[find_pit_walls(is_fall, falls, distances, heights, camera_height, sample_angle)] = True
    orient(scan.is_pit_wall)[:] = is_pit_wall

    # A blurred edge has samples in mid-air, which would lead the ground down into the drop.
    is_excluded = np.logical_or.accumulate(is_break) | is_pit_wall
    for _ in range(EDGE_ROW_COUNT):
        is_excluded[:-1] |= is_excluded[1:]
    orient(scan.is_ground)[:] = (np.abs(z - heights) < max_step / 2) & ~is_excluded

    is_at_end = is_valid & np.logical_and.accumulate(np.abs(distances[::-1] - distances[-1]) < FACE_RUN_METERS)[::-1]
    base_heights = np.where(is_at_end, heights, np.inf).min(0)
    min_rises = MIN_FACE_RISE_METERS + gradient * FACE_RUN_METERS
    orient(scan.is_truncated_face)[:] = is_at_end & (heights[-1] - base_heights > min_rises)
    return scan


def get_fill_indices(is_valid: np.ndarray) -> np.ndarray:
    """Return for each sample the flat index of the last valid one in its column, or else of the first valid one."""
    row_count, column_count = is_valid.shape
    rows = np.maximum.accumulate(is_valid * np.arange(row_count, dtype=np.int32)[:, None])
    return np.maximum(rows, is_valid.argmax(0)) * column_count + np.arange(column_count)


def measure_along_columns(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Return each sample's position along the line in which its column meets level ground. `z` is from the camera."""
    is_valid = ~np.isnan(z)
    columns = np.arange(z.shape[1])
    near_points, far_points = (
        np.stack([axis[rows, columns] for axis in (x, y, z)], -1)
        for rows in (is_valid.argmax(0), -1 - is_valid[::-1].argmax(0))
    )
    normals = np.cross(near_points, far_points)
    lengths = np.maximum(np.hypot(normals[:, 0], normals[:, 1]), 1e-9)
    return (y * normals[:, 0] - x * normals[:, 1]) / lengths


def measure_offset_from_feet(distances: np.ndarray, heights: np.ndarray, max_gradient: float) -> np.ndarray:
    """Return for each column how far its first sample is from the feet's level and from any ramp that leads to it."""
    baselines = np.maximum(MIN_GRADIENT_BASELINE_METERS, 0.2 * distances[0])
    rows = (distances > distances[0] + baselines).argmax(0)
    columns = np.arange(len(rows))
    gradients = (heights[rows, columns] - heights[0]) / np.maximum(distances[rows, columns] - distances[0], baselines)
    is_ramp = np.abs(gradients) < max_gradient + RAMP_GRADIENT_TOLERANCE
    ramp_heights = is_ramp * gradients * distances[0]
    offsets = np.abs(heights[0] - heights[0].clip(np.minimum(ramp_heights, 0), np.maximum(ramp_heights, 0)))
    return np.maximum(offsets, cv2.blur(offsets[None], (FEET_COLUMN_COUNT, 1))[0])


def find_pit_walls(
    is_fall: np.ndarray,
    falls: np.ndarray,
    distances: np.ndarray,
    heights: np.ndarray,
    camera_height: float,
    sample_angle: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and columns of the falls that end on a wall. Behind a step down, the ground stays low.

    A distant pit shows less than `max_step` of its far wall, however deep it is.
    """
    rows, columns = np.nonzero(is_fall)
    fall = falls[rows, columns]
    distance = distances[rows, columns]
    height = heights[rows, columns]
    rise_per_row = sample_angle * (distance**2 + (camera_height - height) ** 2) / np.maximum(distance, 1e-3)
    wall_rows = np.minimum(rows + np.maximum(0.7 * fall / rise_per_row, 1).astype(int), len(heights) - 1)
    rise = heights[wall_rows, columns] - height
    is_wall = (rise > 0.3 * fall) & (rise > MIN_WALL_GRADIENT * (distances[wall_rows, columns] - distance))
    return rows[is_wall], columns[is_wall]
