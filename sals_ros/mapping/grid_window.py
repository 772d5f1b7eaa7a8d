"""The square of cells that a rolling grid covers. Layers are indexed [row, column], which is [y, x]."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from sals_ros.core.settings import LocatorSettings

LOOK_AHEAD_MARGIN_METERS = 0.5  # between the look-ahead region and the border of the grid
MAX_CELL_COUNT = 400  # per side; a larger grid gets coarser cells


@dataclass(frozen=True)
class GridWindow:
    cell_count: int  # per side; even
    resolution: float  # metres per cell
    corner: tuple[int, int] = (0, 0)  # the (x, y) of cell [0, 0] in the grid's frame, in cells

    @classmethod
    def from_settings(cls, settings: LocatorSettings) -> "GridWindow":
        """Return a window of `map_size`, enlarged to contain the look-ahead region at any heading."""
        radius = math.hypot(max(settings.look_far, -settings.look_near), settings.look_width / 2)
        size = max(settings.map_size, 2 * (radius + LOOK_AHEAD_MARGIN_METERS))
        resolution = max(settings.map_resolution, size / MAX_CELL_COUNT)
        return cls(2 * round(size / resolution / 2), resolution)

    @property
    def shape(self) -> tuple[int, int]:
        return self.cell_count, self.cell_count

    @property
    def origin(self) -> np.ndarray:
        """The (x, y) in metres of the outer corner of cell [0, 0]."""
        return np.array(self.corner) * self.resolution

    def center_on(self, position: np.ndarray) -> "GridWindow":
        x, y = (round(value / self.resolution) - self.cell_count // 2 for value in position[:2])
        return replace(self, corner=(x, y))

    def get_centers(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the x (1xN) and y (Nx1) of the cells' centres, relative to `origin`."""
        centers = (np.arange(self.cell_count, dtype=np.float32) + 0.5) * self.resolution
        return centers[None], centers[:, None]

    def count_cells(self, meters: float) -> int:
        """Return the number of cells that cover `meters`, at least 1."""
        return max(1, math.ceil(meters / self.resolution - 1e-6))

    def shift_layer(self, layer: np.ndarray, source: "GridWindow") -> np.ndarray:
        """Return `layer`, which covers `source`, as it covers this window. New cells are zero."""
        if source.corner == self.corner:
            return layer
        shifted = np.zeros_like(layer)
        dx, dy = (new - old for new, old in zip(self.corner, source.corner, strict=True))
        if max(abs(dx), abs(dy)) < self.cell_count:
            shifted[self._get_overlap(-dy), self._get_overlap(-dx)] = layer[
                self._get_overlap(dy), self._get_overlap(dx)
            ]
        return shifted

    def _get_overlap(self, offset: int) -> slice:
        return slice(max(offset, 0), self.cell_count + min(offset, 0))


def dilate_mask(mask: np.ndarray, radius: int = 1) -> np.ndarray:
    return cv2.dilate(mask.view(np.uint8), np.ones((2 * radius + 1, 2 * radius + 1), np.uint8)).view(bool)


def open_mask(mask: np.ndarray, size: int) -> np.ndarray:
    """Return the parts of `mask` that a square of side `size` fits into."""
    kernel = np.ones((size, size), np.uint8)
    eroded = cv2.erode(mask.view(np.uint8), kernel, anchor=(0, 0), borderValue=0)
    return cv2.dilate(eroded, kernel, anchor=(size - 1, size - 1)).view(bool)


def fill_from_nearest(values: np.ndarray, is_valid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the nearest valid value for each element, and its distance in elements. One must be valid."""
    distances, indices = cv2.distanceTransformWithLabels(
        (~is_valid).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    return values[is_valid].take(indices - 1), distances
