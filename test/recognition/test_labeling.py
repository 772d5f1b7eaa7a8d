import pytest
from recognition_stack import FRAME_PERIOD_NS, RecognitionStack, build_sliding_crops, collapse_repeats
from scenes import sample_views

from sals_ros.core.errors import SalsError

pytestmark = pytest.mark.slow


@pytest.fixture
def stack(settings):
    return RecognitionStack(settings)


def test_a_label_applies_to_the_track_and_to_later_tracks_of_its_class(stack):
    assert collapse_repeats(stack.run_track(1, sample_views("chelsea", 8))) == [None]
    stack.labeling.label_track("cat", 1)
    assert stack.run_track(1, sample_views("chelsea", 1)) == ["cat"]
    assert stack.run_track(2, sample_views("chelsea", 1, 5)) == ["cat"]
    assert stack.run_track(3, sample_views("coffee", 1)) == [None]


def test_a_label_after_a_gradual_transition_teaches_only_the_new_surface(stack):
    crops = build_sliding_crops("grass", "gravel")
    stack.run_track(1, crops[:8])
    stack.labeling.label_track("lawn", 1)
    assert collapse_repeats(stack.run_track(1, crops[8:])) == ["lawn", None]
    stack.labeling.label_track("path", 1)
    assert stack.classify_photos("grass", "gravel") == ["lawn", "path"]


def test_a_label_with_a_stamp_teaches_the_segment_at_that_stamp(stack):
    labels = stack.run_track(1, build_sliding_crops("grass", "gravel"))
    stack.labeling.label_track("lawn", 1, stamp=5 * FRAME_PERIOD_NS)
    assert collapse_repeats(labels) == [None]
    assert stack.classify_photos("grass", "gravel") == ["lawn", None]
    assert stack.run_track(1, sample_views("gravel", 1)) == [None]
    assert len(stack.queue.get_pending()) == 1


@pytest.mark.parametrize(
    ("method", "arguments", "cause"),
    [
        ("label_track", ("  ", 1), "name is empty"),
        ("label_track", ("cup", 7), "track 7 has not been seen"),
        ("label_unknown", ("cup", 7), "no unknown 7 is pending; pending ids: 1"),
    ],
)
def test_a_rejected_label_leaves_the_store_unchanged(stack, method, arguments, cause):
    stack.run_track(1, sample_views("coffee", 1))
    with pytest.raises(SalsError, match=cause):
        getattr(stack.labeling, method)(*arguments)
    assert stack.recogniser.store.get_revision() == 0
