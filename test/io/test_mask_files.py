"""Object masks in the formats that image editors and annotation tools write."""

import numpy as np
import pytest
from label_images import DISC, SOFT_DISC, TEXTURE, WHITE_DISC, save_pixels

from sals_ros.core.errors import SalsError
from sals_ros.io.mask_files import read_mask

MASKS = {
    "binary.png": DISC,
    "id.png": DISC.astype(np.uint8),
    "id16.png": DISC.astype(np.uint16),
    "two_ids.png": DISC * np.where(np.arange(120) < 50, 38, 200).astype(np.uint8),
    "anti_aliased.png": SOFT_DISC,
    "compressed.jpg": WHITE_DISC,
    "cut_out.png": np.dstack([TEXTURE, SOFT_DISC]),
    "cut_out_on_black.png": TEXTURE * DISC[..., None],
    "black_on_transparent.png": np.dstack([WHITE_DISC * 0, WHITE_DISC]),
    "opaque.png": np.dstack([WHITE_DISC, np.full_like(WHITE_DISC, 255)]),
}


@pytest.mark.parametrize("name", MASKS)
def test_mask_file_gives_the_object(tmp_path, name):
    np.testing.assert_array_equal(read_mask(save_pixels(tmp_path / name, MASKS[name])).to_array(), DISC)


@pytest.mark.parametrize(("pixels", "cause"), [(~WHITE_DISC, "white on black"), (TEXTURE // 2, "not a mask")])
def test_ambiguous_mask_file_is_rejected(tmp_path, pixels, cause):
    with pytest.raises(SalsError, match=cause):
        read_mask(save_pixels(tmp_path / "mask.png", pixels))
