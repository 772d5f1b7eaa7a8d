import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mask_strategies import MASK_SHAPE, non_empty_pixels
from pycocotools import mask as coco

from sals_ros.core.errors import SalsError
from sals_ros.core.mask import Mask
from sals_ros.io.rle import decode_rle, encode_rle

PIXEL_COUNT = MASK_SHAPE[0] * MASK_SHAPE[1]


@given(non_empty_pixels, st.integers(1, 90), st.tuples(*[st.sampled_from([0, 1, 700])] * 4))
def test_encoding_matches_pycocotools_and_round_trips(pixels, row_repeats, margins):
    pixels = np.pad(pixels.repeat(row_repeats, 0), np.reshape(margins, (2, 2)))
    mask = Mask.from_array(pixels)
    counts = encode_rle(mask)
    assert counts == coco.encode(np.asfortranarray(pixels))["counts"].decode()
    decoded = decode_rle(counts, pixels.shape)
    assert decoded.box == mask.box
    assert np.array_equal(decoded.to_array(), pixels)


@given(st.lists(st.integers(0, PIXEL_COUNT), max_size=12))
def test_decoding_matches_pycocotools(run_ends):
    run_lengths = np.diff([0, *sorted(run_ends), PIXEL_COUNT]).tolist()
    encoded = coco.frPyObjects({"size": MASK_SHAPE, "counts": run_lengths}, *MASK_SHAPE)
    decoded = decode_rle(encoded["counts"].decode(), MASK_SHAPE)
    expected = Mask.from_array(coco.decode(encoded) > 0)
    if expected is None:
        assert decoded is None
    else:
        assert decoded.box == expected.box
        assert decoded.iou(expected) == 1


@pytest.mark.parametrize("counts", ["", "5", "nonsense", "é", "0oooooo1", "Of3", "e3P"])
def test_run_lengths_that_do_not_fill_the_frame_are_rejected(counts):
    with pytest.raises(SalsError, match="run lengths"):
        decode_rle(counts, MASK_SHAPE)
