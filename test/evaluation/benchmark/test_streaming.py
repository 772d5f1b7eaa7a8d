import pytest

from sals_ros.evaluation.benchmark.clips import render_clip
from sals_ros.evaluation.benchmark.streaming import CAMERA_RATE_HZ, StreamResult, score_stream

CLIP = render_clip(2, 10)


def score_true_masks(delay_seconds, frame_step=1):
    results = [
        StreamResult(
            index / CAMERA_RATE_HZ,
            index / CAMERA_RATE_HZ + delay_seconds,
            {object_id: CLIP.get_mask(index, object_id) for object_id in CLIP.object_ids},
        )
        for index in range(0, len(CLIP.images), frame_step)
    ]
    return score_stream(CLIP, 0, results)


def test_true_masks_before_the_next_frame_are_perfect():
    assert score_true_masks(0.06) == pytest.approx((CAMERA_RATE_HZ, 0.06, 1))


def test_late_or_missing_results_lower_the_score():
    assert 1 > score_true_masks(0.07).jaccard > score_true_masks(0.3).jaccard > score_true_masks(1).jaccard == 0
    assert score_true_masks(0, frame_step=3).rate_hz == pytest.approx(CAMERA_RATE_HZ / 3)
