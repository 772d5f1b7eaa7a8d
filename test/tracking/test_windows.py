import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sals_ros.core.mask import Box
from sals_ros.tracking.windows import compute_tiles, compute_window

SHAPE = (1080, 1920)
boxes = st.builds(
    Box.from_center,
    st.integers(0, 1900),
    st.integers(0, 1000),
    st.integers(1, 1900),
    st.integers(1, 1000),
    st.just(SHAPE),
)


@given(boxes)
def test_window_contains_its_box_and_is_inside_the_frame(box):
    window = compute_window(box, SHAPE)
    assert box.intersect(window) == box
    assert window.intersect(Box.from_shape(SHAPE)) == window


@given(boxes)
def test_tiles_cover_the_frame(box):
    window = compute_window(box, SHAPE)
    covered = np.zeros(SHAPE, bool)
    for tile in compute_tiles(window.width, window.height, SHAPE, 0.25):
        covered[tile.slices] = True
    assert covered.all()
