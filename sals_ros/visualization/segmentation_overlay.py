"""Rendering of dense labels over their frame."""

import cv2
import numpy as np

from sals_ros.core.class_mask import PALETTE, UNKNOWN_ID, UNLABELED
from sals_ros.core.frame import get_shape
from sals_ros.core.segmentation import Segmentation
from sals_ros.io.labels import resize_labels
from sals_ros.visualization.overlay import (
    MIN_FONT_SIZE,
    NOTE_COLOR,
    WHITE,
    apply_tint,
    build_hatch_pattern,
    paste_image,
    render_caption,
)

CLASS_OPACITY = 0.5
UNKNOWN_COLOR = (70, 70, 70)
MAX_LEGEND_ENTRIES = 12


def get_class_colors(class_ids: np.ndarray) -> np.ndarray:
    """Return the RGB colour of each id. It is that of the class masks, and repeats after 254 ids."""
    colors = PALETTE[(class_ids.astype(int) - 1) % (UNLABELED - 1) + 1]
    colors[class_ids == UNKNOWN_ID] = UNKNOWN_COLOR
    return colors


def draw_segmentation(image: np.ndarray, segmentation: Segmentation) -> np.ndarray:
    """Return `image`, of any size, with a colour for each class, hatching for unknown, and a legend."""
    height, width = get_shape(image)
    class_ids = segmentation.class_ids
    areas = np.bincount(class_ids.ravel())
    palette = get_class_colors(np.arange(len(areas)))
    colors = resize_labels(palette.take(class_ids, 0), width, height)
    canvas = cv2.addWeighted(image, 1 - CLASS_OPACITY, colors, CLASS_OPACITY, 0)
    line_width = max(1, round(max(height, width) / 400))
    is_unknown = resize_labels((class_ids == UNKNOWN_ID).view(np.uint8), width, height)
    cv2.copyTo(apply_tint(image, WHITE, 0.7), is_unknown & build_hatch_pattern((height, width), line_width), canvas)
    largest_ids = np.argsort(-areas, kind="stable")[: min(MAX_LEGEND_ENTRIES, np.count_nonzero(areas))]
    top_row = 0
    for class_id in sorted(largest_ids.tolist()):  # by id, so that entries do not swap between frames
        entry = render_legend_entry(segmentation, class_id, palette[class_id], max(MIN_FONT_SIZE, width // 45))
        paste_image(canvas, entry, 0, top_row)
        top_row += len(entry)
    return canvas


def render_legend_entry(segmentation: Segmentation, class_id: int, color: np.ndarray, font_size: int) -> np.ndarray:
    name = "unknown" if class_id == UNKNOWN_ID else segmentation.names.get(class_id, f"class {class_id}")
    caption = render_caption(name, NOTE_COLOR, font_size)
    side = len(caption)
    swatch = np.full((side, side, 3), color, np.uint8)
    if class_id == UNKNOWN_ID:
        swatch[np.add.outer(np.arange(side), np.arange(side)) % (side // 2) == 0] = WHITE
    return np.hstack([swatch, caption])
