"""Crop windows for a network with a small input, so that small objects keep their detail."""

import math
from itertools import product

import numpy as np

from sals_ros.core.frame import Shape
from sals_ros.core.mask import Box

MARGIN = 1.5  # window side over object side
MAX_ASPECT = 2.0
MIN_SIDE = 128  # pixels
MAX_AREA_FRACTION = 0.9  # a larger window is replaced by the whole frame, whose features objects can share


def compute_window(box: Box, shape: Shape) -> Box:
    width = box.width * MARGIN
    height = box.height * MARGIN
    width, height = max(width, height / MAX_ASPECT, MIN_SIDE), max(height, width / MAX_ASPECT, MIN_SIDE)
    window = Box.from_center(*box.center, width, height, shape)
    return Box.from_shape(shape) if window.width * window.height > MAX_AREA_FRACTION * shape[0] * shape[1] else window


def is_truncated(box: Box, window: Box, shape: Shape) -> bool:
    """Return whether `box` touches an edge of `window` that is not an edge of the frame."""
    tolerance = 0.02 * max(window.width, window.height)
    sides = zip(box, window, Box.from_shape(shape), strict=True)
    return any(abs(side - edge) < tolerance and edge != limit for side, edge, limit in sides)


def compute_tiles(width: float, height: float, shape: Shape, overlap: float) -> list[Box]:
    """Return windows of that size that cover the frame. Neighbours overlap by at least `overlap` of a side."""

    def compute_centers(side: float, frame_side: int) -> np.ndarray:
        steps = math.ceil(max(0, frame_side - side) / (side * (1 - overlap)) - 1e-6)
        return np.linspace(side / 2, frame_side - side / 2, steps + 1)

    centers = product(compute_centers(height, shape[0]), compute_centers(width, shape[1]))
    return [Box.from_center(x, y, width, height, shape) for y, x in centers]
