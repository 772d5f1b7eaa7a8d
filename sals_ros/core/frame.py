"""The camera frame type, and shared image validation, resizing and encoding."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from sals_ros.core.errors import SalsError

MAX_SIDE = 8192  # pixels
Shape = tuple[int, int]  # height, width


@dataclass(frozen=True, eq=False)
class Frame:
    image: np.ndarray  # HxWx3 RGB, uint8
    stamp: int  # nanoseconds
    frame_id: str = ""


def check_size(height: int, width: int) -> None:
    if not (0 < height <= MAX_SIDE and 0 < width <= MAX_SIDE):
        raise SalsError(f"an image of {width}x{height} is refused: each side must be 1 to {MAX_SIDE} pixels")


def check_image(image: np.ndarray) -> np.ndarray:
    """Return `image` if it is an HxWx3 uint8 array of a supported size."""
    if not (isinstance(image, np.ndarray) and image.dtype == np.uint8 and image.shape[2:] == (3,)):
        actual = f"{image.dtype} of shape {image.shape}" if isinstance(image, np.ndarray) else type(image).__name__
        raise SalsError(f"image must be an HxWx3 array of RGB bytes, not {actual}")
    check_size(*get_shape(image))
    return image


def format_size(shape: Sequence[int]) -> str:
    return f"{shape[1]}x{shape[0]}"


def get_shape(image: np.ndarray) -> Shape:
    return image.shape[0], image.shape[1]


def is_same_frame_id(first: str, second: str) -> bool:
    """Compare two TF frame ids, ignoring the leading slash that ROS 1 drivers add."""
    return first.lstrip("/") == second.lstrip("/")


def is_same_aspect(first: Shape, second: Shape) -> bool:
    """Return whether the aspect ratios differ by less than 1%."""
    return abs(first[0] * second[1] / (first[1] * second[0]) - 1) < 0.01


def resize_image(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """Resize without aliasing. Repeated halving is several times faster than INTER_AREA at non-integer ratios."""
    while image.shape[0] >= 2 * height or image.shape[1] >= 2 * width:
        row_count, column_count = image.shape[:2]
        if column_count >= 2 * width:
            column_count //= 2
        if row_count >= 2 * height:
            row_count //= 2
        image = cv2.resize(image, (column_count, row_count))
    return cv2.resize(image, (width, height))


def limit_size(image: np.ndarray, max_side: int) -> np.ndarray:
    """Downscale `image` if either side exceeds `max_side` pixels, keeping its aspect ratio."""
    height, width = get_shape(image)
    scale = max_side / max(height, width)
    if scale >= 1:
        return image
    return resize_image(image, max(1, round(width * scale)), max(1, round(height * scale)))


def encode_jpeg(image: np.ndarray, quality: int = 90) -> bytes:
    _, jpeg = cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, quality])
    return jpeg.tobytes()
