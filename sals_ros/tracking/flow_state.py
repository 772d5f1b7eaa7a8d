"""Propagating a mask from frame to frame by optical flow, corrected by colour where the flow does not fit.

All work is done on a patch of fixed area around the object, so its cost is independent of object and frame size.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from sals_ros.core.frame import Shape, get_shape, resize_image
from sals_ros.core.mask import Box, Mask
from sals_ros.tracking.color_table import ColorTable
from sals_ros.tracking.optical_flow import compute_flow, replace_foreign_motion, warp_patch
from sals_ros.tracking.rescale import rescale_box

PATCH_SIDE = 144  # pixels; a patch has at most the area of this square
MIN_PATCH_SIDE = 32
OBJECT_MARGIN = 0.3  # around the object, relative to its longer side
MIN_FRAME_MARGIN = 0.04  # relative to the frame's longer side, for small objects that move fast
RING_WIDTH = 0.2  # of the background sample, relative to the square root of the object's area
RESIDUAL_KERNEL = (9, 9)
RESIDUAL_UNIT = 8  # grey levels
MAX_RESIDUAL = 8  # units
MAX_MEAN_ERROR = 3  # units, in one step; above it, pixels of foreign colours mean that the object is gone
COLOR_GAIN = 0.5  # pixels by which one unit each of residual and log-likelihood ratio moves the boundary
SMOOTHING_SIGMA = 0.7  # pixels


@dataclass(frozen=True, eq=False)
class FlowState:
    """An object in one `image`. The three patches cover `window`."""

    image: np.ndarray
    window: Box
    distances: np.ndarray  # signed distance to the boundary in patch pixels, positive inside
    residuals: np.ndarray  # photometric error, summed along the flow since `from_mask`
    color_scores: np.ndarray
    color_table: ColorTable

    @classmethod
    def from_mask(cls, image: np.ndarray, mask: Mask) -> "FlowState":
        window = compute_flow_window(mask.box, mask.shape)
        size = compute_patch_size(window)
        coverage = resize_image(mask.to_array(window).astype(np.float32), *size)
        distances = compute_signed_distances(coverage / max(coverage.max(), 1e-3))
        inside = distances > 0
        ring = ~inside & (distances > -max(RING_WIDTH * math.sqrt(np.count_nonzero(inside)), 2))
        color_table = ColorTable.fit(resize_image(image[window.slices], *size), inside, ring)
        zeros = np.zeros_like(distances)
        return cls(image, window, distances, zeros, zeros, color_table)

    def propagate(self, image: np.ndarray) -> "FlowState | None":
        """Return the state in a later `image`, which may have another resolution. None if the object has vanished."""
        if (box := self._find_box()) is None:
            return None
        source_window = compute_flow_window(box, get_shape(self.image))
        window = rescale_box(source_window, get_shape(self.image), get_shape(image))
        size = compute_patch_size(window)
        source = resize_image(self.image[source_window.slices], *size)
        distances = self._resample_patch(self.distances, source_window, size)
        residuals = self._resample_patch(self.residuals, source_window, size)

        patch = resize_image(image[window.slices], *size)
        flow = compute_flow(patch, source)
        differences = cv2.cvtColor(cv2.absdiff(patch, warp_patch(source, flow)), cv2.COLOR_RGB2GRAY)
        errors = differences.astype(np.float32) / RESIDUAL_UNIT
        color_scores = self.color_table.score_pixels(patch)
        interior = warp_patch(distances, flow) > 1
        if interior.any() and errors[interior].mean() > MAX_MEAN_ERROR and color_scores[interior].mean() < 0:
            return None
        weights = interior / ((1 + np.exp(-color_scores)) * (1 + errors**2))
        flow = replace_foreign_motion(flow, weights)
        residuals = warp_patch(residuals, flow) + cv2.blur(errors, RESIDUAL_KERNEL)
        return FlowState(image, window, warp_patch(distances, flow), residuals, color_scores, self.color_table)

    @cached_property
    def mask(self) -> Mask | None:
        correction = COLOR_GAIN * np.minimum(self.residuals, MAX_RESIDUAL) * self.color_scores
        logits = cv2.GaussianBlur(self.distances + correction, (0, 0), SMOOTHING_SIGMA)
        return Mask.from_logits(logits, self.window, get_shape(self.image))

    @cached_property
    def error(self) -> float:
        """The residual along the boundary, relative to the area. It grows with the IoU that the flow has lost."""
        boundary = np.abs(self.distances) < 1
        return float(self.residuals[boundary].sum()) / max(int(np.count_nonzero(self.distances > 0)), 1)

    def _find_box(self) -> Box | None:
        x, y, width, height = cv2.boundingRect((self.distances > 0).view(np.uint8))
        if not width:
            return None
        window_shape = self.window.height, self.window.width
        box = rescale_box(Box(x, y, x + width, y + height), get_shape(self.distances), window_shape)
        return box.translate(self.window.x0, self.window.y0)

    def _resample_patch(self, patch: np.ndarray, window: Box, size: tuple[int, int]) -> np.ndarray:
        """Return `patch` as it covers another `window` of the same image."""
        density = np.divide(patch.shape[::-1], (self.window.width, self.window.height))
        scale = density * (window.width, window.height) / size
        offset = density * np.subtract(window[:2], self.window[:2]) + (scale - 1) / 2
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(patch, np.c_[np.diag(scale), offset], size, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def compute_flow_window(box: Box, shape: Shape) -> Box:
    margin = 2 * max(OBJECT_MARGIN * max(box.width, box.height), MIN_FRAME_MARGIN * max(shape))
    return Box.from_center(*box.center, box.width + margin, box.height + margin, shape)


def compute_patch_size(window: Box) -> tuple[int, int]:
    """Return the width and height, in multiples of 8."""
    scale = min(PATCH_SIDE / math.sqrt(window.width * window.height), 1)
    width, height = (max(8 * round(side * scale / 8), MIN_PATCH_SIDE) for side in (window.width, window.height))
    return width, height


def compute_signed_distances(coverage: np.ndarray) -> np.ndarray:
    """The zero crossing keeps the sub-pixel position at which `coverage` is 0.5."""
    inside = (coverage > 0.5).view(np.uint8)
    inner, outer = (
        np.clip(cv2.distanceTransform(region, cv2.DIST_L2, 3) - 1, 0, PATCH_SIDE) for region in (inside, 1 - inside)
    )
    return inner - outer + coverage - 0.5
