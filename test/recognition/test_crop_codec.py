import numpy as np
import pytest
from hypothesis import given
from mask_strategies import MASK_SHAPE, non_empty_pixels

from sals_ros.core.errors import SalsError
from sals_ros.io.message_decoding import decode_image
from sals_ros.recognition.crop_codec import MAX_MASK_SIDE, decode_crop, encode_crop

GRAY_IMAGE = np.full((*MASK_SHAPE, 3), 90, np.uint8)


@given(non_empty_pixels)
def test_the_mask_survives_encoding_and_other_readers_ignore_it(pixels):
    crop = np.dstack([GRAY_IMAGE, pixels * np.uint8(255)])
    jpeg = encode_crop(crop, 90)
    assert np.array_equal(decode_image(jpeg), GRAY_IMAGE)
    assert np.array_equal(decode_crop(jpeg), GRAY_IMAGE if pixels.all() else crop)


def test_an_incompressible_mask_fits_in_its_segment():
    crop = np.random.default_rng(0).integers(0, 256, (MAX_MASK_SIDE, MAX_MASK_SIDE, 4), np.uint8)
    assert np.array_equal(decode_crop(encode_crop(crop, 90))[..., 3], crop[..., 3])


def test_a_damaged_mask_is_an_error():
    jpeg = encode_crop(np.dstack([GRAY_IMAGE, np.eye(*MASK_SHAPE, dtype=np.uint8)]), 90)
    with pytest.raises(SalsError, match="not a JPEG, PNG"):
        decode_crop(jpeg.replace(b"PNG", b"???"))
