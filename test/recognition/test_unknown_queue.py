import pytest
from faults import limit_file_size
from recognition_stack import RecognitionStack
from scenes import sample_views

from sals_ros.core.errors import SalsError
from sals_ros.recognition.storage.class_store import ClassStore

pytestmark = pytest.mark.slow


@pytest.fixture
def stack(settings):
    return RecognitionStack(settings)


def get_pending_ids(stack):
    return [unknown.id for unknown in stack.queue.get_pending()]


def test_sightings_of_one_object_share_an_entry_that_can_be_labeled_after_a_restart(stack, settings):
    for track_id, name in enumerate(["chelsea", "grass", "chelsea", "gravel", "chelsea"]):
        stack.run_track(track_id, sample_views(name, 5, seed=track_id))
    stack = RecognitionStack(settings)
    cat, *others = stack.queue.get_pending()
    assert [unknown.sightings for unknown in (cat, *others)] == [3, 1, 1]
    assert cat.thumbnail.startswith(b"\xff\xd8")
    stack.labeling.label_unknown("cat", cat.id)
    assert stack.classify_photos("chelsea", "grass") == ["cat", None]
    assert stack.queue.get_pending() == others
    stack.recogniser.store.undo()
    stack.recogniser.refresh()
    assert stack.queue.get_pending() == [cat, *others]


def test_a_dismissed_object_is_not_queued_again(stack, settings):
    stack.run_track(1, sample_views("coffee", 3))
    stack.queue.dismiss(stack.last_result.unknown_id)
    stack = RecognitionStack(settings)
    stack.run_track(2, sample_views("coffee", 3, seed=1))
    assert stack.queue.get_pending() == []
    assert stack.last_result.unknown_id == 0


def test_a_dismissal_is_undone_and_redone_by_another_process(stack, settings):
    stack.run_track(1, sample_views("coffee", 1), flush=False)
    stack.queue.dismiss(1)
    store = ClassStore(settings.store_path)
    for step_history, expected_ids in ((store.undo, [1]), (store.redo, [])):
        assert "dismissed" in step_history()
        stack.queue.flush()
        assert get_pending_ids(stack) == expected_ids


def test_an_entry_outlives_its_undone_lesson(stack):
    stack.run_track(1, sample_views("coffee", 1))
    stack.labeling.label_unknown("cup", 1)
    stack.recogniser.store.undo()
    stack.recogniser.teach("cat", sample_views("chelsea", 1))  # discards the redo step
    stack.queue.flush()
    assert get_pending_ids(stack) == [1]


def test_the_least_recently_seen_entry_is_evicted(settings):
    stack = RecognitionStack(settings.model_copy(update={"max_unknowns": 2}))
    for track_id, name in enumerate(["chelsea", "coffee", "chelsea", "brick"]):
        stack.run_track(track_id, sample_views(name, 1))
    assert get_pending_ids(RecognitionStack(settings)) == [1, 3]


def test_classification_assigns_ids_without_accessing_the_store(stack, monkeypatch):
    monkeypatch.setattr(stack.recogniser.store.database, "query", lambda sql, *_: pytest.fail(sql))
    stack.run_track(1, sample_views("coffee", 3), flush=False)
    assert stack.last_result.unknown_id == 1


def test_an_unknown_queued_on_a_full_disk_is_written_later_with_the_same_id(stack, settings):
    stack.run_track(1, sample_views("coffee", 1))
    with limit_file_size(100):
        stack.run_track(2, sample_views("chelsea", 1))
    assert stack.last_result.unknown_id == 2
    assert get_pending_ids(RecognitionStack(settings)) == [1]
    stack.queue.flush()
    assert get_pending_ids(RecognitionStack(settings)) == [1, 2]


def test_a_dismissal_that_cannot_be_written_fails(stack):
    stack.run_track(1, sample_views("coffee", 1))
    with limit_file_size(100), pytest.raises(SalsError, match="cannot be used"):
        stack.queue.dismiss(1)
    assert get_pending_ids(stack) == [1]


def test_two_queues_on_one_store_keep_their_entries_separate(stack, settings):
    other = RecognitionStack(settings)
    stack.run_track(1, sample_views("coffee", 1))
    other.run_track(1, sample_views("chelsea", 1))
    other.queue.dismiss(other.last_result.unknown_id)
    restarted = RecognitionStack(settings)
    assert get_pending_ids(restarted) == [1]
    assert restarted.queue.is_unresolved(2)
