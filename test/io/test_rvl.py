"""RVL depth, against a scalar encoder."""

import struct
from itertools import groupby
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from sals_ros.core.errors import SalsError
from sals_ros.io.message_decoding import decode_pixels


def encode_rvl(pixels):
    runs = [list(run) for _, run in groupby(pixels.ravel().tolist(), bool)]
    if runs[0][0]:
        runs.insert(0, [])
    integers = []
    previous = 0
    for zeros, nonzeros in zip(runs[::2], [*runs[1::2], []], strict=False):
        integers += [len(zeros), len(nonzeros)]
        for value in nonzeros:
            integers.append(2 * (value - previous) if value >= previous else 2 * (previous - value) - 1)
            previous = value
    digits = ""
    for integer in integers:
        octal = f"{integer:o}"[::-1]
        digits += "".join(f"{int(digit) + 8:x}" for digit in octal[:-1]) + octal[-1]
    words = [int(digits[start : start + 8].ljust(8, "0"), 16) for start in range(0, len(digits), 8)]
    return struct.pack(f"<{2 + len(words)}I", *pixels.shape[::-1], *words)


def decode_depth(payload, encoding="16UC1"):
    data = struct.pack("<Iff", 0, 10100, -1009) + payload
    return decode_pixels(SimpleNamespace(format=f"{encoding}; compressedDepth rvl", data=data))[0]


def test_the_bit_layout():
    # 1 zero, 2 nonzeros, +5 (zigzag 10: nibbles a, 1), -1 (zigzag 1)
    assert decode_depth(struct.pack("<III", 3, 1, 0x12A11000)).tolist() == [[0, 5, 4]]


@settings(derandomize=True)
@given(
    arrays(np.uint16, array_shapes(min_dims=2, max_dims=2, max_side=24), elements=st.just(0) | st.integers(1, 65535))
)
def test_any_image_round_trips(pixels):
    np.testing.assert_array_equal(decode_depth(encode_rvl(pixels)), pixels)


def test_inverse_depth_is_converted_to_metres():
    inverse = np.array([[0, 10100 / 2 - 1009]], np.uint16)
    np.testing.assert_allclose(decode_depth(encode_rvl(inverse), "32FC1"), [[np.nan, 2]])


@pytest.mark.parametrize(
    ("payload", "cause"),
    [
        (b"", "header needs 8 bytes"),
        (struct.pack("<II", 2**31, 1), "1 to 8192 pixels"),
        (struct.pack("<II", 3, 1), "do not encode 3 pixels"),
        (struct.pack("<III", 3, 1, 0x70000000), "do not encode 3 pixels"),
        (struct.pack("<III", 7, 1, 0x07222222), "do not encode 7 pixels"),
        (struct.pack("<IIII", 3, 1, 0xFFFFFFFF, 0xFFFF0000), "longer than 10 nibbles"),
    ],
)
def test_corrupt_data_is_refused(payload, cause):
    with pytest.raises(SalsError, match=cause):
        decode_depth(payload)
