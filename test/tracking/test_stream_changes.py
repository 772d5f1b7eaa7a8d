"""Stamp outliers and resolution changes in the frame buffer."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from sals_ros.core.frame import Frame
from sals_ros.tracking.frame_buffer import FrameBuffer

PERIOD_NS = 33_333_333
IMAGE = np.zeros((18, 32, 3), np.uint8)


@settings(derandomize=True)
@given(outlier_index=st.integers(0, 9), offset=st.integers(-(10**18), 10**18))
def test_one_outlier_keeps_every_frame_in_the_frame_buffer(outlier_index, offset):
    frames = [Frame(IMAGE, index * PERIOD_NS + offset * (index == outlier_index)) for index in range(10)]
    frame_buffer = FrameBuffer()
    assert [frame_buffer.add(frame) for frame in frames] == [True] + [False] * 9
    assert frame_buffer.clock < 1.5
    assert [frame_buffer.get_frame(frame.stamp).stamp for frame in frames] == [frame.stamp for frame in frames]


def test_an_aspect_ratio_change_starts_a_new_stream_with_a_warning(caplog):
    frame_buffer = FrameBuffer()
    frame_buffer.add(Frame(IMAGE, 0))
    assert frame_buffer.add(Frame(IMAGE[:, :24], PERIOD_NS))
    assert "32x18 to 24x18" in caplog.text
