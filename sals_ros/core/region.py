"""A region of an image in the encoded form that lessons keep."""

from typing import NamedTuple

import cv2
import numpy as np

from sals_ros.core.frame import encode_jpeg, limit_size, resize_image
from sals_ros.core.mask import Mask

MAX_REGION_SIDE = 448  # pixels
JPEG_QUALITY = 88


class Region(NamedTuple):
    image: bytes  # JPEG of the whole frame
    mask: bytes  # 8-bit PNG of the same field of view; a value is the coverage of its pixel


def encode_region_image(image: np.ndarray) -> bytes:
    return encode_jpeg(limit_size(image, MAX_REGION_SIDE), JPEG_QUALITY)


def build_region(jpeg: bytes, mask: Mask) -> Region:
    """Combine a `jpeg` from `encode_region_image` with the `mask` of its source."""
    coverage = mask.to_array() * np.uint8(255)
    if (scale := MAX_REGION_SIDE / max(mask.shape)) < 1:
        height, width = (max(1, round(side * scale)) for side in mask.shape)
        coverage = resize_image(coverage, width, height)
        if not coverage.any():  # the mask is smaller than a pixel
            x, y = mask.box.center
            coverage[min(int(y * scale), height - 1), min(int(x * scale), width - 1)] = 1
    return Region(jpeg, cv2.imencode(".png", coverage)[1].tobytes())
