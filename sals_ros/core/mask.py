"""Boxes and masks in the pixels of a camera frame."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from sals_ros.core.errors import SalsError
from sals_ros.core.frame import Shape, get_shape, resize_image

SURFACE_BORDER_TOLERANCE = 0.02  # fraction of the frame's longer side
MIN_SURFACE_AREA_FRACTION = 0.05
SAME_OBJECT_IOU = 0.7  # above it, two masks show the same object


class Box(NamedTuple):
    """An axis-aligned pixel box. `x1` and `y1` are exclusive."""

    x0: int
    y0: int
    x1: int
    y1: int

    @classmethod
    def from_shape(cls, shape: Shape) -> "Box":
        return cls(0, 0, shape[1], shape[0])

    @classmethod
    def from_center(cls, x: float, y: float, width: float, height: float, shape: Shape) -> "Box":
        """Return the box centred on (x, y), shifted and if necessary shrunk to fit a frame of `shape`."""
        frame_height, frame_width = shape
        box_width = min(max(round(width), 1), frame_width)
        box_height = min(max(round(height), 1), frame_height)
        x0 = min(max(round(x - box_width / 2), 0), frame_width - box_width)
        y0 = min(max(round(y - box_height / 2), 0), frame_height - box_height)
        return cls(x0, y0, x0 + box_width, y0 + box_height)

    @property
    def width(self) -> int:
        return self.x1 - self.x0

    @property
    def height(self) -> int:
        return self.y1 - self.y0

    @property
    def center(self) -> tuple[float, float]:
        return (self.x0 + self.x1) / 2, (self.y0 + self.y1) / 2

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.y0, self.y1), slice(self.x0, self.x1)

    def translate(self, dx: int, dy: int) -> "Box":
        return Box(self.x0 + dx, self.y0 + dy, self.x1 + dx, self.y1 + dy)

    def intersect(self, other: "Box") -> "Box | None":
        box = Box(max(self.x0, other.x0), max(self.y0, other.y0), min(self.x1, other.x1), min(self.y1, other.y1))
        return box if box.width > 0 and box.height > 0 else None


def convert_to_bool(pixels: np.ndarray) -> np.ndarray:
    """Return the non-zero `pixels` as a contiguous HxW bool array. Probabilities and logits are refused."""
    pixels = np.asarray(pixels)
    if pixels.ndim != 2 or pixels.dtype.kind not in "biuf":
        raise SalsError(f"pixels must be an HxW array of numbers, not {pixels.dtype} of shape {pixels.shape}")
    if pixels.dtype.kind in "if" and not (np.isfinite(pixels) & (pixels >= 0) & (pixels == np.rint(pixels))).all():
        raise SalsError("pixels has negative, fractional or non-finite values; threshold it first, as in pixels > 0.5")
    return np.ascontiguousarray(pixels, bool)


@dataclass(frozen=True, eq=False)
class Mask:
    """A non-empty binary mask. Only the bounding box is stored, so its cost is independent of the frame size."""

    box: Box
    pixels: np.ndarray  # bool, box.height x box.width
    shape: Shape  # of the frame

    @classmethod
    def from_array(cls, pixels: np.ndarray, window: Box | None = None, shape: Shape | None = None) -> "Mask | None":
        """Build a mask from `pixels` that cover the frame, or `window` of a frame of `shape`. None if none is set."""
        pixels = convert_to_bool(pixels)
        x, y, width, height = cv2.boundingRect(pixels.view(np.uint8))
        if not width:
            return None
        box = Box(x, y, x + width, y + height)
        frame_box = box.translate(window.x0, window.y0) if window else box
        return cls(frame_box, pixels[box.slices].copy(), shape or get_shape(pixels))

    @classmethod
    def from_logits(cls, logits: np.ndarray, window: Box, shape: Shape) -> "Mask | None":
        """Upscale low-resolution `logits` that cover `window`, and threshold them at 0."""
        return cls.from_array(cv2.resize(logits, (window.width, window.height)) > 0, window, shape)

    def to_array(self, window: Box | None = None) -> np.ndarray:
        """Return the mask as a bool array that covers `window`, by default the whole frame."""
        window = window or Box.from_shape(self.shape)
        pixels = np.zeros((window.height, window.width), bool)
        if intersection := self.box.intersect(window):
            source = self.pixels[intersection.translate(-self.box.x0, -self.box.y0).slices]
            pixels[intersection.translate(-window.x0, -window.y0).slices] = source
        return pixels

    @cached_property
    def area(self) -> int:
        return int(np.count_nonzero(self.pixels))

    @property
    def is_surface(self) -> bool:
        """Whether the mask is large and touches at least two frame borders, as a floor or a wall does."""
        height, width = self.shape
        tolerance = SURFACE_BORDER_TOLERANCE * max(height, width)
        borders = Box.from_shape(self.shape)
        border_count = sum(abs(side - border) < tolerance for side, border in zip(self.box, borders, strict=True))
        return border_count >= 2 and self.area > MIN_SURFACE_AREA_FRACTION * height * width

    def resize(self, shape: Shape) -> "Mask | None":
        """Return the mask for a frame of `shape` with the same field of view. None if it vanishes."""
        return Mask.from_array(resize_image(self.to_array() * np.uint8(255), shape[1], shape[0]) > 127)

    def extract_largest_component(self) -> "Mask":
        _, components, statistics, _ = cv2.connectedComponentsWithStats(self.pixels.view(np.uint8))
        largest = components == 1 + statistics[1:, cv2.CC_STAT_AREA].argmax()
        return Mask.from_array(largest, self.box, self.shape) or self

    def count_overlap(self, other: "Mask") -> int:
        """Return the area of the intersection in pixels."""
        intersection = self.box.intersect(other.box)
        if intersection is None:
            return 0
        return int(np.count_nonzero(self.to_array(intersection) & other.to_array(intersection)))

    def iou(self, other: "Mask") -> float:
        overlap = self.count_overlap(other)
        return overlap / (self.area + other.area - overlap)
