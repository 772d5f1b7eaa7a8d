"""Rasterization of objects into id images, and the colour palette of class masks."""

from collections.abc import Callable, Mapping, Sequence

import cv2
import numpy as np

from sals_ros.core.frame import Shape
from sals_ros.core.objects import SeenObject, State, sort_by_mask_area

UNLABELED = 255
UNKNOWN_ID = 0  # reserved: no class has this mask id
FULL_CONFIDENCE_SCORE = 0.2  # absolute score at which confidence saturates
GOLDEN_RATIO_CONJUGATE = 0.618034


def rasterize_objects(
    objects: Sequence[SeenObject], shape: Shape, get_value: Callable[[SeenObject], int], background: int
) -> np.ndarray:
    """Return an HxW uint8 image of each object's value. Where masks overlap, the smaller one takes precedence."""
    image = np.full(shape, background, np.uint8)
    for seen_object, mask in sort_by_mask_area(objects):
        image[mask.box.slices][mask.pixels] = get_value(seen_object)
    return image


def render_class_mask(
    objects: Sequence[SeenObject], shape: Shape, mask_ids: Mapping[str, int] | None = None
) -> np.ndarray:
    """Return HxW uint8 mask ids, with `UNLABELED` as the background.

    A class id below 255 is its own mask id. Other classes are looked up by name in `mask_ids`, or get `UNKNOWN_ID`.
    """

    def get_mask_id(seen_object: SeenObject) -> int:
        if seen_object.class_id < UNLABELED:
            return seen_object.class_id
        return (mask_ids or {}).get(seen_object.label or "", UNKNOWN_ID)

    return rasterize_objects(objects, shape, get_mask_id, UNLABELED)


def compute_confidence(seen_object: SeenObject) -> float:
    """Map the score's distance from the threshold to [0.5, 1], or return 0 while pending. This is no probability."""
    if seen_object.state == State.PENDING:
        return 0.0
    return 0.5 + 0.5 * min(abs(seen_object.score) / FULL_CONFIDENCE_SCORE, 1)


def build_palette() -> np.ndarray:
    """Return 256x3 RGB colours. Consecutive ids are a golden angle apart in hue, which keeps them distinct."""
    ids = np.arange(256)
    hue = ids * GOLDEN_RATIO_CONJUGATE % 1 * 180
    saturation = 230 - 70 * (ids // 3 % 2)
    value = 255 - 50 * (ids % 3)
    colors = cv2.cvtColor(np.dstack([hue, saturation, value]).astype(np.uint8), cv2.COLOR_HSV2RGB)[0]
    colors[UNLABELED] = 40
    return colors


PALETTE = build_palette()
