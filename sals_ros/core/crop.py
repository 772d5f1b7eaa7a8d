"""Extraction of the recogniser's input crop, from a track's mask or from a whole image."""

import cv2
import numpy as np

from sals_ros.core.frame import limit_size, resize_image
from sals_ros.core.mask import Box, Mask

MAX_CROP_SIDE = 280  # pixels; covers the backbone input of every built-in profile
CONTEXT_SCALE = 1.15  # crop side, relative to the longer side of the mask's box
MAX_OUTLINE_COVERAGE = 0.9  # a crop that its mask covers more than this is its own interior
MAX_SURFACE_MARGIN = 0.04  # between a mask and the border of its crop, relative to the crop's side
MIN_INTERIOR_SIDE = 16  # pixels
DISTANCE_MAP_SIDE = 64  # pixels
MIN_SQUARE_SIDE = 4  # pixels of the distance map


def extract_crop(image: np.ndarray, mask: Mask | None = None) -> np.ndarray:
    """Return the crop for `mask`, or the whole `image` without one, downscaled to at most `MAX_CROP_SIDE`."""
    region = image if mask is None else image[compute_crop_box(mask).slices]
    return limit_size(region, MAX_CROP_SIDE)


def extract_masked_crop(image: np.ndarray, mask: Mask, box: Box | None = None) -> np.ndarray:
    """Return the crop for `mask`, or that of `box`, as RGBA. Alpha is the coverage of a pixel by `mask`."""
    box = box or compute_crop_box(mask)
    coverage = limit_size(mask.to_array(box) * np.uint8(255), MAX_CROP_SIDE)
    return np.dstack([limit_size(image[box.slices], MAX_CROP_SIDE), coverage])


def get_coverage(crop: np.ndarray) -> np.ndarray | None:
    """Return the alpha channel of `crop`, or None if it has no mask or its mask covers all of it."""
    if crop.shape[2] == 3 or (coverage := np.ascontiguousarray(crop[..., 3])).min() == 255:
        return None
    return coverage


def extract_interior(crop: np.ndarray) -> np.ndarray | None:
    """Return the largest square inside the mask of `crop`, if the mask may be part of a surface.

    A crop has a margin around its mask except at the frame's border, where a surface continues and an object rarely is.
    """
    coverage = get_coverage(crop)
    if coverage is None or coverage.mean() > 255 * MAX_OUTLINE_COVERAGE:
        return None
    if (mask := Mask.from_array(coverage > 127)) is None:
        return None
    margin = min(abs(side - border) for side, border in zip(mask.box, Box.from_shape(mask.shape), strict=True))
    if margin > MAX_SURFACE_MARGIN * max(mask.shape):
        return None
    box = find_inner_square(mask)
    return crop[box.slices] if box.width >= MIN_INTERIOR_SIDE else None


def compute_crop_box(mask: Mask) -> Box:
    """Return a square around an object, or inside a surface, whose bounding box would include objects on it."""
    return find_inner_square(mask) if mask.is_surface else compute_outline_box(mask)


def compute_outline_box(mask: Mask) -> Box:
    """Return a square around `mask` with a small margin, limited to the frame."""
    side = CONTEXT_SCALE * max(mask.box.width, mask.box.height)
    return Box.from_center(*mask.box.center, side, side, mask.shape)


def find_inner_square(mask: Mask) -> Box:
    """Return the largest square inscribed in `mask`. Ties go to the most central one."""
    box = mask.box
    scale = DISTANCE_MAP_SIDE / max(box.width, box.height)
    width = max(1, round(box.width * scale))
    height = max(1, round(box.height * scale))
    foreground = np.pad(resize_image(mask.pixels * np.uint8(255), width, height) > 127, 1)
    distances = cv2.distanceTransform(foreground.view(np.uint8), cv2.DIST_C, 3)[1:-1, 1:-1]
    centers = np.argwhere(distances == distances.max())
    central_index = np.abs(centers - centers.mean(0)).sum(1).argmin()
    y, x = centers[central_index] + 0.5
    side = max(2 * float(distances.max()) - 1, MIN_SQUARE_SIDE) / scale
    return Box.from_center(box.x0 + x / scale, box.y0 + y / scale, side, side, mask.shape)
