"""Drawing the outline of a mask."""

import cv2
import numpy as np

from sals_ros.core.frame import get_shape, resize_image

OUTLINE_COLOR = (255, 255, 0)
OUTSIDE_BRIGHTNESS = 0.55
PIXELS_PER_LINE_WIDTH = 400  # of the image's longer side


def scale_pixels(pixels: np.ndarray, image: np.ndarray) -> np.ndarray:
    """Return the HxW bool `pixels` at the size of `image`, which has the same field of view."""
    height, width = get_shape(image)
    return resize_image(pixels * np.uint8(255), width, height) > 127


def draw_outline(image: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Return a copy of `image` with the contours of the HxW bool `pixels`, which are scaled to its size."""
    contours, _ = cv2.findContours(scale_pixels(pixels, image).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    line_width = max(2, round(max(image.shape) / PIXELS_PER_LINE_WIDTH))
    canvas = cv2.drawContours(image.copy(), contours, -1, (0, 0, 0), line_width + 1)
    return cv2.drawContours(canvas, contours, -1, OUTLINE_COLOR, line_width)


def draw_highlight(image: np.ndarray, pixels: np.ndarray, background: np.ndarray | None = None) -> np.ndarray:
    """Return `image` inside the outlined `pixels`, and the dimmed `background` (default: `image`) outside."""
    dimmed = cv2.convertScaleAbs(image if background is None else background, alpha=OUTSIDE_BRIGHTNESS)
    return draw_outline(np.where(scale_pixels(pixels, image)[..., None], image, dimmed), pixels)
