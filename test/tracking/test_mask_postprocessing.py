"""Edge refinement and removal of small regions."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mask_strategies import MASK_SHAPE, non_empty_pixels

from sals_ros.core.mask import Box, Mask
from sals_ros.tracking.edge_refinement import refine_edges
from sals_ros.tracking.prompting import remove_small_regions

EQUALLY_BRIGHT_COLORS = np.array([(90, 140, 60), (160, 100, 60)], np.uint8)


def draw_disc(x, y, scale):
    return cv2.circle(np.zeros((360 * scale, 640 * scale), np.uint8), (x * scale, y * scale), 50 * scale, 1, -1)


@pytest.mark.slow
@given(st.integers(-3, 3), st.integers(-3, 3), st.sampled_from([1, 4]))
def test_refinement_moves_a_shifted_mask_towards_the_image_edge(dx, dy, scale):
    disc = draw_disc(600, 180, scale)
    expected = Mask.from_array(disc)
    shifted = Mask.from_array(draw_disc(600 + dx, 180 + dy, scale))
    refined = refine_edges(EQUALLY_BRIGHT_COLORS[disc], shifted, Box.from_shape(expected.shape))
    assert 1 - refined.iou(expected) <= (1 - shifted.iou(expected)) / 2 + 0.02


@given(non_empty_pixels)
def test_refinement_never_removes_a_mask(pixels):
    image = np.zeros((*MASK_SHAPE, 3), np.uint8)
    assert refine_edges(image, Mask.from_array(pixels), Box.from_shape(MASK_SHAPE)).shape == MASK_SHAPE


def test_only_small_islands_and_holes_are_removed():
    expected = np.zeros((30, 30), bool)
    expected[5:25, 5:25] = True
    expected[15:20, 15:20] = False  # a large hole
    expected[5, 5] = False  # a notch in the boundary
    noisy = expected.copy()
    noisy[0, 0] = True
    noisy[8, 8] = False
    assert np.array_equal(remove_small_regions(Mask.from_array(noisy), 4).to_array(), expected)
