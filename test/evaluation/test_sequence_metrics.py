import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sals_ros.evaluation.ground_truth import GroundTruth
from sals_ros.evaluation.sequence_metrics import FramePrediction, SequenceMetrics


@given(st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from(["a", "b", "unknown"])), min_size=1))
def test_each_frame_is_counted_once(frames):
    metrics = SequenceMetrics("walk", {"a"}, frames_read=len(frames))
    for index, (truth, label) in enumerate(frames):
        metrics.add(GroundTruth(truth), FramePrediction(index, 1, label, 0.0, label == "unknown"), bytes)
    scores = metrics.compute_summary()
    assert scores["accuracy"] == pytest.approx(np.mean([truth == label for truth, label in frames]))
    assert scores["accuracy_as_thesis"] == pytest.approx(1 - scores["wrong_frames"] / len(frames))
    assert scores["prior_classes"]["frames"] == sum(truth == "a" for truth, _ in frames)
    timeline = scores["timeline"]
    assert [(truth, label) for first, last, truth, label in timeline for _ in range(first, last + 1)] == frames


def test_lost_differs_from_unknown_and_from_a_class_named_lost():
    metrics = SequenceMetrics("walk", set(), frames_read=4)
    frames = [("a", 0, "unknown"), ("a", 1, "unknown"), ("a", 1, "lost"), ("unknown", 0, "unknown")]
    for index, (truth, track_id, label) in enumerate(frames):
        metrics.add(GroundTruth(truth), FramePrediction(index, track_id, label, 0.0, False), bytes)
    scores = metrics.compute_summary()
    assert [scores[key] for key in ("frames", "lost_frames", "unknown_frames", "wrong_frames")] == [4, 2, 1, 1]
    assert scores["confusion"] == {"a": {"lost": 1, "unknown": 1}, "unknown": {}}
    assert [label for *_, label in scores["timeline"]] == [None, "unknown", "lost", None]
