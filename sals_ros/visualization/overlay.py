"""Rendering of objects and class masks over their frame."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageDraw

from sals_ros.core.class_mask import PALETTE
from sals_ros.core.frame import Shape, get_shape
from sals_ros.core.mask import Box, Mask
from sals_ros.core.objects import SeenObject, State, sort_by_mask_area
from sals_ros.mapping.traversability import Gait, TraversabilityPolicy
from sals_ros.visualization.fonts import measure_text, split_by_font

Color = tuple[int, int, int]  # RGB
STATE_COLORS: dict[State, Color] = {
    State.KNOWN: (30, 190, 80),
    State.UNKNOWN: (225, 45, 45),
    State.PENDING: (150, 150, 150),
}
FORBIDDEN_COLOR: Color = (205, 105, 0)
NO_GAIT_COLOR: Color = (70, 140, 175)
NOTE_COLOR: Color = (30, 30, 30)
BACKGROUND_COLOR: Color = (20, 50, 150)
BLACK: Color = (0, 0, 0)
WHITE: Color = (255, 255, 255)
HATCH_PERIOD = 12  # line widths
MIN_FONT_SIZE = 11  # pixels
BASELINE_OFFSET = 0.35  # below a caption's centre, relative to the font size
MAX_LEGEND_ENTRIES = 8
MIN_LEGEND_AREA_FRACTION = 0.005


class MaskStyle(NamedTuple):
    """Hatching and the caption's symbol keep the styles distinct for colour vision deficiency."""

    caption: str
    color: Color
    is_hatched: bool = False
    is_crosshatched: bool = False


def get_class_gaits(policy: TraversabilityPolicy, class_ids: Iterable[int]) -> dict[int, Gait]:
    """Return the gait of each of `class_ids` that has one."""
    return {class_id: gait for class_id in class_ids if (gait := policy.decide_gait(class_id).gait)}


def select_style(seen_object: SeenObject, gaits: Mapping[int, Gait]) -> MaskStyle:
    """Without any `gaits`, terrain is not in use, and all known classes are green."""
    label = seen_object.label
    color = STATE_COLORS[seen_object.state]
    if seen_object.state == State.UNKNOWN:
        return MaskStyle("unknown?", color, is_hatched=True)
    if not (label and gaits):
        return MaskStyle(label or "...", color)
    if (gait := gaits.get(seen_object.class_id)) is None:
        return MaskStyle(label, NO_GAIT_COLOR)
    if gait.walkable:
        return MaskStyle(f"\N{CHECK MARK} {label}", color)
    return MaskStyle(f"\N{MULTIPLICATION X} {label}", FORBIDDEN_COLOR, is_crosshatched=True)


def draw_overlay(
    image: np.ndarray,
    objects: Sequence[SeenObject],
    gaze: Sequence[float] | None = None,
    note: str = "",
    gaits: Mapping[int, Gait] | None = None,
) -> np.ndarray:
    """Return `image` with known objects green, unknown ones red and hatched, and the background blue.

    Masks are scaled to `image`. `gaze` is the (x, y) pixel of a cross. `note` is a caption at the bottom edge, by
    default the number of lost objects. `gaits`, from `get_class_gaits`, distinguishes walkable from forbidden classes.
    """
    height, width = get_shape(image)
    canvas = apply_tint(image, BACKGROUND_COLOR, 0.35)
    line_width = max(1, round(max(height, width) / 400))
    captions = []
    for seen_object, mask in sort_by_mask_area(objects):
        style = select_style(seen_object, gaits or {})
        captions.append((style.caption, style.color, draw_mask(canvas, image, mask, style, line_width)))
    lost_count = sum(seen_object.state == State.LOST for seen_object in objects)
    if note or lost_count:
        captions.append((note or f"{lost_count} lost", NOTE_COLOR, (width / 2, height)))
    for text, color, (x, y) in captions:
        caption = render_caption(text, color, max(MIN_FONT_SIZE, width // 40))
        caption_height, caption_width = get_shape(caption)
        box = Box.from_center(x, y - caption_height / 2, caption_width, caption_height, (height, width))
        canvas[box.slices] = caption[: box.height, : box.width]
    if gaze:
        position = (round(gaze[0]), round(gaze[1]))
        for color, thickness in ((BLACK, 2 * line_width + 1), (WHITE, line_width)):
            cv2.drawMarker(canvas, position, color, cv2.MARKER_CROSS, 10 * line_width, thickness)
    return canvas


def draw_mask(
    canvas: np.ndarray, image: np.ndarray, mask: Mask, style: MaskStyle, line_width: int
) -> tuple[float, float]:
    """Draw the tinted region of `image` and its contour on `canvas`. Return the (x, y) anchor for a caption."""
    shape = get_shape(image)
    scale = shape[1] / mask.shape[1]
    x, y = mask.box.center
    box = Box.from_center(x * scale, y * scale, mask.box.width * scale, mask.box.height * scale, shape)
    pixels = cv2.resize(mask.pixels.view(np.uint8), (box.width, box.height), interpolation=cv2.INTER_NEAREST)
    cv2.copyTo(apply_tint(image[box.slices], style.color, 0.25), pixels, canvas[box.slices])
    if style.is_hatched:
        hatching = pixels & build_hatch_pattern(shape, line_width)[box.slices]
        cv2.copyTo(apply_tint(image[box.slices], WHITE, 0.6), hatching, canvas[box.slices])
    if style.is_crosshatched:
        hatching = pixels & build_crosshatch_pattern(shape, line_width)[box.slices]
        cv2.copyTo(apply_tint(image[box.slices], BLACK, 0.8), hatching, canvas[box.slices])
    contours, _ = cv2.findContours(pixels, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=box[:2])
    cv2.drawContours(canvas, contours, -1, style.color, line_width)
    top_row = int(pixels[:, box.width // 2].argmax())
    return box.center[0], box.y0 + top_row


def draw_classes(image: np.ndarray, labels: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """Blend `image` with the palette colours of the HxW uint8 `labels`, and add a legend of the largest classes."""
    class_colors = cv2.LUT(cv2.merge([labels] * 3), PALETTE[None])
    canvas = cv2.addWeighted(image, 0.5, class_colors, 0.5, 0)
    areas = np.bincount(labels[::4, ::4].ravel(), minlength=256)[: len(names)]
    entry_count = min(MAX_LEGEND_ENTRIES, np.count_nonzero(areas > MIN_LEGEND_AREA_FRACTION * areas.sum()))
    font_size = max(MIN_FONT_SIZE, image.shape[1] // 45)
    top_row = 0
    for class_id in np.argsort(-areas)[:entry_count]:
        caption = render_caption(names[class_id], tuple((PALETTE[class_id] * 0.6).astype(int)), font_size)
        paste_image(canvas, caption, 0, top_row)
        top_row += caption.shape[0]
    return canvas


def paste_image(canvas: np.ndarray, image: np.ndarray, x: int, y: int) -> None:
    """Copy the part of `image` that fits into `canvas`, with its top left corner at the non-negative (x, y)."""
    region = canvas[y : y + image.shape[0], x : x + image.shape[1]]
    region[:] = image[: region.shape[0], : region.shape[1]]


@lru_cache(maxsize=4)
def build_hatch_pattern(shape: Shape, line_width: int) -> np.ndarray:
    """Return an HxW uint8 image that is 1 on diagonal lines and 0 elsewhere."""
    diagonals = np.add.outer(np.arange(shape[0], dtype=np.uint16), np.arange(shape[1], dtype=np.uint16))
    return (diagonals // line_width % HATCH_PERIOD == 0).view(np.uint8)


@lru_cache(maxsize=2)
def build_crosshatch_pattern(shape: Shape, line_width: int) -> np.ndarray:
    pattern = build_hatch_pattern(shape, line_width)
    return pattern | pattern[:, ::-1]


def apply_tint(image: np.ndarray, color: Color, opacity: float) -> np.ndarray:
    return cv2.transform(image, np.column_stack([np.eye(3) * (1 - opacity), np.multiply(color, opacity)]))


@lru_cache(maxsize=256)
def render_caption(text: str, background: Color, font_size: int) -> np.ndarray:
    """Render white `text` as an RGB image. Uses Pillow, because OpenCV 4 renders only ASCII."""
    padding = font_size // 4
    caption = Image.new(
        "RGB", (round(measure_text(text, font_size)) + 2 * padding, font_size + 2 * padding), background
    )
    x = float(padding)
    baseline = caption.height / 2 + BASELINE_OFFSET * font_size
    for run, font in split_by_font(text, font_size):
        ImageDraw.Draw(caption).text((x, baseline), run, "white", font, anchor="ls")
        x += font.getlength(run)
    return np.asarray(caption)
