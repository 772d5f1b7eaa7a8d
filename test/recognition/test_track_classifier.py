import cv2
import numpy as np
import pytest
from recognition_stack import FRAME_PERIOD_NS, RecognitionStack, build_sliding_crops, collapse_repeats
from scenes import sample_views

from sals_ros.recognition.track_classifier import TrackClassifier

pytestmark = pytest.mark.slow


@pytest.fixture
def stack(settings):
    return RecognitionStack(settings)


def test_a_track_that_jumps_to_another_object_loses_its_label_in_that_frame(stack):
    stack.recogniser.teach("cat", sample_views("chelsea", 2))
    crops = sample_views("chelsea", 1) * 9 + sample_views("coffee", 1)
    assert stack.run_track(1, crops) == ["cat"] * 9 + [None]


def test_periodic_blur_does_not_change_the_label(stack):
    stack.recogniser.teach("path", sample_views("gravel", 4))
    crops = build_sliding_crops("gravel", "gravel")
    crops = [cv2.blur(crop, (3, 35)) if index % 8 == 7 else crop for index, crop in enumerate(crops)]
    assert stack.recogniser.classify(crops[7]).label is None
    assert collapse_repeats(stack.run_track(1, crops)) == ["path"]


@pytest.mark.parametrize(("is_live", "expected_counts"), [(False, [5, 5]), (True, [3, 5])])
def test_new_tracks_are_subject_to_the_embedding_limit_only_when_live(recogniser, is_live, expected_counts):
    crops = dict(enumerate(sample_views("coffee", 5)))
    classifier = TrackClassifier(recogniser.learner, is_live=is_live)
    assert [len(classifier.classify_tracks(index * FRAME_PERIOD_NS, crops)) for index in (1, 2)] == expected_counts


def test_updates_report_new_views_of_all_due_tracks_without_a_limit(recogniser):
    crops = dict(enumerate(sample_views("coffee", 5)))
    classifier = TrackClassifier(recogniser.learner, max_embeddings=None)
    frames = [classifier.update_tracks(stamp, crops) for stamp in (1, 2, 10**9)]
    assert [sum(update.has_new_view for update in updates.values()) for updates in frames] == [5, 0, 5]
    assert frames[0][4].segment is frames[2][4].segment


def test_only_unchanged_crops_are_deferred_by_the_embedding_limit(stack):
    rng = np.random.default_rng(0)
    shading = np.linspace(60, 200, 200)[:, None, None]

    def generate_floor():
        """Return a crop that differs from the others only in its texture."""
        texture = cv2.resize(rng.normal(0, 3, (50, 50)), (200, 200))
        return (shading + texture[..., None] * (1, 1, 1)).astype(np.uint8)

    def find_embedded_tracks(stamp, crops):
        stack.classifier.update_tracks(stamp, crops)
        return {track_id for track_id in crops if stack.classifier._tracks[track_id].get_age_seconds(stamp) == 0}

    crops = {track_id: generate_floor() for track_id in range(1, 9)}
    shifted_crops = {track_id: np.roll(crops[track_id], 4, 1) for track_id in range(1, 8)}
    assert find_embedded_tracks(0, crops) == set(crops)
    assert find_embedded_tracks(10**9, crops | {8: generate_floor()}) == {1, 2, 3, 8}
    assert find_embedded_tracks(11 * 10**8, shifted_crops) == {4, 5, 6}


def test_a_static_track_is_embedded_about_once_a_second(stack, monkeypatch):
    backbone = stack.recogniser.learner.backbone
    embed = backbone.embed
    stamps = []
    monkeypatch.setattr(backbone, "embed", lambda crop: stamps.append(stack.stamp) or embed(crop))
    stack.run_track(1, sample_views("coffee", 1) * 75)
    assert max(np.diff(stamps)) <= 10**9
    assert len(stamps) < 10
