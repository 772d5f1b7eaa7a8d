"""COCO's compressed run-length encoding, in column-major order.

pycocotools allocates and scans the whole frame for each mask. These functions process only the mask's bounding box.
"""

import cv2
import numpy as np
from pycocotools import mask as coco

from sals_ros.core.errors import SalsError
from sals_ros.core.frame import Shape, check_size, format_size
from sals_ros.core.mask import Box, Mask

MAX_DIGITS = 7  # five-bit digits per run length


def encode_rle(mask: Mask) -> str:
    padded = np.pad(mask.pixels, ((1, 1), (0, 0)))
    height, width = mask.shape
    rows, columns = np.divmod(np.flatnonzero(padded[1:] != padded[:-1]), mask.box.width)
    edges, counts = np.unique((mask.box.x0 + columns) * height + mask.box.y0 + rows, return_counts=True)
    edges = edges[counts == 1]  # merge runs that continue in the next column
    runs = np.trim_zeros(np.diff(edges, prepend=0, append=height * width), "b")
    return coco.frPyObjects({"size": [height, width], "counts": runs.tolist()}, height, width)["counts"].decode()


def decode_rle(text: str, shape: Shape) -> Mask | None:
    """Decode `text` for a frame of `shape`. Return None for an empty mask."""
    check_size(*shape)
    height, width = shape
    runs = parse_run_lengths(text)
    if runs.sum() != height * width or runs.min() < 0:
        raise SalsError(f"the mask's run lengths do not fill {format_size(shape)} pixels")
    spans = runs.cumsum()[: len(runs) // 2 * 2].reshape(-1, 2)
    spans = spans[spans[:, 0] < spans[:, 1]] - (0, 1)  # each run's first and last pixel
    if not len(spans):
        return None
    columns, rows = np.divmod(spans, height)
    x0 = columns[0, 0]
    x1 = columns[-1, 1] + 1
    has_multi_column_run = (columns[:, 0] != columns[:, 1]).any()
    y0, y1 = (0, height) if has_multi_column_run else (rows.min(), rows.max() + 1)
    edges = (columns - x0) * (y1 - y0) + rows - y0 + (0, 1)
    runs = np.diff(edges.ravel(), prepend=0, append=(x1 - x0) * (y1 - y0))
    transposed = np.repeat(np.arange(len(runs), dtype=np.uint8) & 1, runs).reshape(x1 - x0, y1 - y0)
    return Mask(Box(int(x0), int(y0), int(x1), int(y1)), cv2.transpose(transposed).view(bool), shape)


def parse_run_lengths(text: str) -> np.ndarray:
    """Return the run lengths in `text`, or an empty array if it is malformed.

    Each character is 48 plus five bits of a signed integer, least significant first, plus 32 as a continuation flag.
    From the fourth integer on, each is the difference from the run two positions earlier.
    """
    digits = np.frombuffer(text.encode(errors="replace"), np.uint8).astype(np.int64) - 48
    ends = np.flatnonzero(digits & 32 == 0)
    lengths = np.diff(ends, prepend=-1)
    if not len(ends) or lengths.sum() != len(digits) or lengths.max() > MAX_DIGITS or (digits >> 6).any():
        return np.zeros(0, np.int64)
    starts = ends + 1 - lengths
    digit_positions = np.arange(len(digits)) - np.repeat(starts, lengths)
    runs = np.add.reduceat((digits & 31) << 5 * digit_positions, starts)
    runs -= (digits[ends] >> 4) << 5 * lengths  # sign extension
    runs[1::2] = runs[1::2].cumsum()
    runs[2::2] = runs[2::2].cumsum()
    return runs
