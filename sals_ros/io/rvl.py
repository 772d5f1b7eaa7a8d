"""Decoder for RVL, the lossless depth format of `compressed_depth_image_transport`.

The data is the width and the height as uint32, then a sequence of variable-length integers. Each run in that sequence
is a count of zero pixels, a count of nonzero pixels, and each nonzero pixel's zigzag-coded difference from the last.
"""

import numpy as np

from sals_ros.core.errors import SalsError
from sals_ros.core.frame import check_size

HEADER_BYTES = 8
MAX_NIBBLES_PER_INTEGER = 10
MAX_BYTES_PER_PIXEL = 4  # two counts of one nibble each and a difference of six


def decode_rvl(data: np.ndarray) -> np.ndarray:
    """Return the HxW uint16 image that the uint8 array `data` encodes."""
    if data.size < HEADER_BYTES:
        raise SalsError(f"the RVL header needs {HEADER_BYTES} bytes, but has {data.size}")
    width, height = data[:HEADER_BYTES].view("<u4").tolist()
    check_size(height, width)
    pixel_count = height * width
    integers = decode_integers(data[HEADER_BYTES:][: MAX_BYTES_PER_PIXEL * pixel_count])
    run_offsets, end = find_runs(integers, pixel_count)
    count_indices = (run_offsets[:, None] + (0, 1)).ravel()
    is_nonzero = np.repeat(np.tile([False, True], len(run_offsets)), integers[count_indices])
    zigzag = np.delete(integers[:end], count_indices)
    pixels = np.zeros(pixel_count, np.uint16)
    pixels[is_nonzero] = np.cumsum((zigzag >> 1) ^ -(zigzag & 1), dtype=np.uint16)
    return pixels.reshape(height, width)


def decode_integers(data: np.ndarray) -> np.ndarray:
    """Return the variable-length integers in `data`.

    Nibbles fill little-endian 32-bit words from the top. A nibble holds 3 value bits, least significant group first,
    and its high bit is set if the integer continues.
    """
    ordered_bytes = data[: data.size // 4 * 4].view(np.uint32).byteswap().view(np.uint8)
    nibbles = np.stack([ordered_bytes >> 4, ordered_bytes & 15], axis=1).ravel()
    last_indices = np.flatnonzero(nibbles < 8)
    lengths = np.diff(last_indices, prepend=-1)
    if lengths.max(initial=0) > MAX_NIBBLES_PER_INTEGER:
        raise SalsError(f"the RVL data is corrupt: an integer is longer than {MAX_NIBBLES_PER_INTEGER} nibbles")
    integers = nibbles[last_indices].astype(np.int32)
    unfinished = np.flatnonzero(lengths > 1)
    for distance in range(1, MAX_NIBBLES_PER_INTEGER):
        integers[unfinished] = integers[unfinished] << 3 | nibbles[last_indices[unfinished] - distance] & 7
        unfinished = unfinished[lengths[unfinished] > distance + 1]
    return integers


def find_runs(integers: np.ndarray, pixel_count: int) -> tuple[np.ndarray, int]:
    """Return the offset of each run in `integers`, and the end offset of the last run.

    Each offset depends on the previous run's length, so this loops over runs, though not over pixels.
    """
    values = integers.data  # indexing a memoryview is faster than indexing an array
    last_offset = len(values) - 2
    run_offsets = []
    offset = 0
    decoded_count = 0
    while decoded_count < pixel_count and offset <= last_offset:
        run_offsets.append(offset)
        nonzero_count = values[offset + 1]
        decoded_count += values[offset] + nonzero_count
        offset += 2 + nonzero_count
    if decoded_count != pixel_count or offset > len(values):
        raise SalsError(f"the RVL data is truncated or corrupt: its runs do not encode {pixel_count} pixels")
    return np.array(run_offsets), offset
