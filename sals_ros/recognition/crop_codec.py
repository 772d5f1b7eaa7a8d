"""Crops as JPEG. A crop's mask travels in an application segment, so any JPEG reader can still show the crop."""

import cv2
import numpy as np

from sals_ros.core.crop import get_coverage
from sals_ros.core.frame import encode_jpeg, limit_size
from sals_ros.io.message_decoding import decode_image

STORED_CROP_SIDE = 224  # pixels, unless the backbone's input is larger
MAX_CROP_BYTES = 16_000  # at `STORED_CROP_SIDE`; keeps a class of 20 crops under 0.4 MB
MAX_MASK_SIDE = 112  # pixels; even uncompressed, the mask fits in a segment
MASK_MARKER = b"\xff\xef"  # APP15
MASK_IDENTIFIER = b"SALS mask\0"  # precedes a PNG of the coverage
JFIF_HEADER_BYTES = 20  # the start marker and the APP0 segment, which the mask's segment follows


def encode_crop(crop: np.ndarray, quality: int) -> bytes:
    """Encode an RGB or RGBA `crop`."""
    jpeg = encode_jpeg(crop[..., :3], quality)
    if (coverage := get_coverage(crop)) is None:
        return jpeg
    payload = MASK_IDENTIFIER + cv2.imencode(".png", limit_size(coverage, MAX_MASK_SIDE))[1].tobytes()
    segment = MASK_MARKER + (len(payload) + 2).to_bytes(2) + payload
    return jpeg[:JFIF_HEADER_BYTES] + segment + jpeg[JFIF_HEADER_BYTES:]


def encode_stored_crop(crop: np.ndarray, max_side: int) -> bytes:
    """Encode `crop` with a bounded size. Quality drops but resolution stays, to preserve fine textures."""
    crop = limit_size(crop, max_side)
    max_bytes = MAX_CROP_BYTES * max(1, (max_side / STORED_CROP_SIDE) ** 2)
    for quality in (90, 75, 60, 45, 30, 15):
        if len(jpeg := encode_crop(crop, quality)) <= max_bytes:
            break
    return jpeg


def decode_crop(data: bytes) -> np.ndarray:
    """Return the crop as RGBA if `data` has a mask, and otherwise as RGB."""
    pixels = decode_image(data)
    segment = data[JFIF_HEADER_BYTES:]
    if not (segment.startswith(MASK_MARKER) and segment.startswith(MASK_IDENTIFIER, 4)):
        return pixels
    png = segment[4 + len(MASK_IDENTIFIER) : 2 + int.from_bytes(segment[2:4])]
    return np.dstack([pixels, cv2.resize(decode_image(png)[..., 0], pixels.shape[1::-1])])
