"""Propagation by optical flow alone."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import render_scene

from sals_ros.core.mask import Box, Mask
from sals_ros.tracking.flow_state import FlowState

IMAGE, (MASK,) = render_scene(("chelsea", 300, 240))


@settings(max_examples=15)
@given(dx=st.integers(-12, 12), dy=st.integers(-12, 12))
def test_translation_is_followed_over_several_frames(dx, dy):
    state = FlowState.from_mask(IMAGE, MASK)
    for step in range(1, 5):
        image, (expected,) = render_scene(("chelsea", 300 + step * dx, 240 + step * dy))
        state = state.propagate(image)
    assert state.mask.iou(expected) > 0.88


def test_static_scene_keeps_its_mask_and_has_no_error():
    state = FlowState.from_mask(IMAGE, MASK)
    for _ in range(30):
        state = state.propagate(IMAGE)
    assert state.mask.iou(MASK) > 0.97
    assert state.error < 0.05


def test_mask_emerges_from_behind_a_passing_post():
    state = FlowState.from_mask(IMAGE, MASK)
    for x in range(200, 420, 22):
        image = IMAGE.copy()
        image[:, x : x + 20] = (20, 60, 200)
        state = state.propagate(image)
    assert state.mask.iou(MASK) > 0.85


@given(height=st.integers(1, 300), width=st.integers(1, 300), data=st.data())
def test_any_mask_in_any_frame_is_propagated_within_the_frame(height, width, data):
    x0, y0 = data.draw(st.integers(0, width - 1)), data.draw(st.integers(0, height - 1))
    box = Box(x0, y0, data.draw(st.integers(x0 + 1, width)), data.draw(st.integers(y0 + 1, height)))
    image = IMAGE[:height, :width]
    state = FlowState.from_mask(image, Mask(box, np.ones((box.height, box.width), bool), (height, width)))
    mask = (state := state.propagate(image)) and state.mask
    assert mask is None or (mask.shape == (height, width) and mask.count_overlap(mask) == mask.area)
    assert mask or min(box.width, box.height) < 8
