import numpy as np
import pytest
from hypothesis import given
from label_images import DISC, SOFT_DISC, TEXTURE
from mask_strategies import non_empty_pixels

from sals_ros.core.errors import SalsError
from sals_ros.core.mask import Mask


@given(non_empty_pixels, non_empty_pixels)
def test_iou_matches_the_dense_computation(first, second):
    expected = (first & second).sum() / (first | second).sum()
    assert Mask.from_array(first).iou(Mask.from_array(second)) == expected


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float16, np.float32, ">u2"])
def test_mask_from_array_accepts_any_numeric_dtype(dtype, order):
    np.testing.assert_array_equal(Mask.from_array(DISC.astype(dtype, order)[::-1]).to_array(), DISC[::-1])


@pytest.mark.parametrize("pixels", [SOFT_DISC / 255, DISC - 1, TEXTURE, np.full((2, 2), np.nan), np.array([["a"]])])
def test_mask_from_array_rejects_ambiguous_values(pixels):
    with pytest.raises(SalsError, match="pixels"):
        Mask.from_array(pixels)
