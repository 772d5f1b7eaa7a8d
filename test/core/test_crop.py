import numpy as np
from hypothesis import given
from mask_strategies import MASK_SHAPE, non_empty_pixels

from sals_ros.core.crop import compute_crop_box
from sals_ros.core.mask import Box, Mask


@given(non_empty_pixels)
def test_crop_box_is_inside_the_frame(pixels):
    box = compute_crop_box(Mask.from_array(pixels))
    assert box.intersect(Box.from_shape(MASK_SHAPE)) == box


def test_surface_crop_excludes_objects_on_the_surface():
    floor = np.zeros((480, 640), bool)
    floor[200:] = True
    floor[200:400, 250:350] = False
    box = compute_crop_box(Mask.from_array(floor))
    assert floor[box.slices].mean() > 0.98
    assert box.width > 250
