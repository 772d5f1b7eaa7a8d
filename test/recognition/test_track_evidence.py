import numpy as np
import pytest

from sals_ros.recognition.track_evidence import OperatorLabel, TrackEvidence
from sals_ros.recognition.views import View

FRAME_PERIOD_NS = 10**9 // 30
OUTLIER_FRAME_INDICES = [0, 127, 10**9]  # relative to frame 130: far back, slightly back, far ahead


def feed_frames(evidence, frame_indices, object_index=0):
    """Add a synthetic view of an object for each frame that is due."""
    crop = np.full((16, 16, 3), 50 + 100 * object_index, np.uint8)
    token = np.eye(2)[object_index]
    feature = np.concatenate([token, token, [100, 100, 100, 1, 0.5]])
    for frame_index in frame_indices:
        stamp = frame_index * FRAME_PERIOD_NS
        if evidence.compute_priority(stamp, crop) >= 1:
            evidence.add_view(View(crop, feature, stamp=stamp))


@pytest.fixture
def evidence():
    """A labelled track over frames 100 to 129."""
    evidence = TrackEvidence()
    feed_frames(evidence, range(100, 130))
    (segment,) = evidence.segments
    segment.operator_label = OperatorLabel(1, segment.views[0])
    return evidence


@pytest.mark.parametrize("outlier", OUTLIER_FRAME_INDICES)
def test_one_outlier_stamp_keeps_the_operator_label(evidence, outlier):
    feed_frames(evidence, [outlier, *range(131, 200)])
    (segment,) = evidence.segments
    assert segment.operator_label is not None


@pytest.mark.parametrize("outlier", OUTLIER_FRAME_INDICES)
def test_a_segment_that_starts_at_an_outlier_stamp_covers_only_its_own_frames(evidence, outlier):
    feed_frames(evidence, [outlier, *range(131, 200)], object_index=1)
    first, second = evidence.segments
    assert evidence.get_segment_at(104 * FRAME_PERIOD_NS) is first
    assert evidence.get_segment_at(outlier * FRAME_PERIOD_NS) is second
    assert evidence.get_segment_at(150 * FRAME_PERIOD_NS + 1) is second


def test_a_loop_clears_the_segments_at_its_second_frame(evidence):
    feed_frames(evidence, [100, 101])
    (segment,) = evidence.segments
    assert segment.operator_label is None
