"""Keeping similar objects apart. Once two of them touch, SAM 2.1 predicts their union for both.

Each is then located by its appearance before the contact. The better match is in front and keeps its outline, and the
one behind gets what remains of the union.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from sals_ros.core.frame import get_shape, resize_image
from sals_ros.core.mask import SAME_OBJECT_IOU, Box, Mask
from sals_ros.tracking.rescale import rescale_mask

MERGE_GROWTH = 1.5  # of the expected area; an object does not grow this much between two passes
CROSSING_GROWTH = 1.1  # the same limit during a crossing, relative to the area before it
MIN_INTRUSION = 0.25  # fraction of the smaller mask from which two masks claim the same object
SEAM_WIDTH = 0.04  # relative to the square root of the front object's area
MIN_REMAINDER = 0.15  # of the object's area; less than that is the error of the front object's mask
TEMPLATE_SIDE = 48  # pixels
SEARCH_SCALE = 1.7  # side of the searched region, relative to the object's


class Match(NamedTuple):
    mask: Mask
    error: float  # mean squared difference of the object's pixels
    agreement: float  # IoU with the estimate

    def is_in_front_of(self, other: "Match") -> bool:
        """Identical objects both match the one in front, so their estimates then decide."""
        if self.mask.iou(other.mask) > SAME_OBJECT_IOU:
            return self.agreement >= other.agreement
        return self.error <= other.error


@dataclass(frozen=True)
class Template:
    """An object when it last touched no similar one."""

    mask: Mask
    pixels: np.ndarray  # RGB, covering the mask's box

    @classmethod
    def from_image(cls, image: np.ndarray, mask: Mask) -> "Template":
        return cls(mask, image[mask.box.slices].copy())

    def locate(self, image: np.ndarray, estimate: Mask) -> Match:
        """Return the translation of `mask` near `estimate` at which `image` matches best."""
        shape = get_shape(image)
        mask = rescale_mask(self.mask, shape)
        width, height = mask.box.width, mask.box.height
        region = Box.from_center(*estimate.box.center, SEARCH_SCALE * width, SEARCH_SCALE * height, shape)
        scale = min(TEMPLATE_SIDE / math.sqrt(width * height), 1)
        size, region_size = (
            [math.ceil(side * scale) for side in (box.width, box.height)] for box in (mask.box, region)
        )
        weights = resize_image(mask.pixels.astype(np.float32), *size)
        patch, template = resize_image(image[region.slices], *region_size), resize_image(self.pixels, *size)
        errors = cv2.matchTemplate(patch, template, cv2.TM_SQDIFF, mask=weights)
        error, _, (x, y), _ = cv2.minMaxLoc(errors)
        center = region.x0 + x / scale + width / 2, region.y0 + y / scale + height / 2
        moved = Mask(Box.from_center(*center, width, height, shape), mask.pixels, shape)
        return Match(moved, error / weights.sum(), moved.iou(estimate))


def has_merged(mask: Mask, estimate: Mask, expected_area: float, is_crossing: bool) -> bool:
    """Return whether `mask` is the object at `estimate` together with a second one."""
    if mask.is_surface or touches_border(estimate):  # it may be entering the frame
        return False
    max_area = expected_area * (CROSSING_GROWTH if is_crossing else MERGE_GROWTH)
    return mask.area > max_area and is_intruding(mask, estimate)


def touches_border(mask: Mask) -> bool:
    return any(abs(side - border) <= 2 for side, border in zip(mask.box, Box.from_shape(mask.shape), strict=True))


def is_intruding(mask: Mask, other: Mask) -> bool:
    return mask.count_overlap(other) > MIN_INTRUSION * min(mask.area, other.area)


def intersect_masks(mask: Mask, other: Mask) -> Mask | None:
    return Mask.from_array(mask.pixels & other.to_array(mask.box), mask.box, mask.shape)


def subtract_masks(mask: Mask, front_masks: Iterable[Mask], object_area: float) -> Mask | None:
    """Return the largest part of `mask` outside `front_masks`, or None if the object is hidden."""
    pixels = mask.pixels
    for front in front_masks:
        kernel = np.ones((1 + 2 * math.ceil(SEAM_WIDTH * math.sqrt(front.area)),) * 2, np.uint8)
        outside = pixels & ~front.to_array(mask.box)
        pixels = cv2.morphologyEx(outside.view(np.uint8), cv2.MORPH_OPEN, kernel).view(bool)
    remainder = Mask.from_array(pixels, mask.box, mask.shape)
    remainder = remainder and remainder.extract_largest_component()
    return remainder if remainder and remainder.area >= MIN_REMAINDER * object_area else None
