import pytest
from stores import add_lesson

from sals_ros.core.errors import SalsError
from sals_ros.recognition.storage.class_store import ClassStore, StoredView


@pytest.fixture
def store(tmp_path):
    store = ClassStore(tmp_path / "classes.sqlite3")
    for name in ("chair", "carpet"):
        add_lesson(store, name)
    return store


@pytest.mark.parametrize(
    ("new_name", "allow_merge", "cause"),
    [("Chair", False, "exists already"), ("chair", True, "cannot combine"), (" ", False, "empty")],
)
def test_a_refused_edit_changes_nothing(store, new_name, allow_merge, cause):
    history = store.database.get_history()
    with pytest.raises(SalsError, match=cause):
        store.edit_class("carpet", new_name, "careful", allow_merge)
    assert store.get_gaits() == {}
    assert store.database.get_history() == history


def test_an_edit_without_changes_is_no_undo_step(store):
    store.edit_class("chair")
    assert store.database.get_history().undo_summary == "learned carpet"


def test_a_repeated_undo_of_one_action_is_refused_even_after_a_new_action(store):
    action_id = store.database.get_history().undo_id
    store.undo(action_id)
    add_lesson(store, "grass")
    with pytest.raises(SalsError, match="not the next action"):
        store.undo(action_id)
    with pytest.raises(SalsError, match="nothing to redo"):
        store.redo()
    assert [name for _, name in store.get_classes()] == ["chair", "grass"]


def test_a_class_loses_its_rejections_with_its_last_lesson(store):
    store.add_rejection(store.require_class("chair"), [StoredView(0, b"crop")])
    store.move_lesson(1, "carpet")
    assert store.get_classes() == [(2, "carpet")]
    assert store.get_rejections() == {}
    store.undo()
    assert store.get_rejections() == {1: 1}


def test_a_lesson_does_not_take_its_gait_to_a_new_class(store):
    store.set_gait("carpet", "normal")
    store.move_lesson(2, "ice")
    assert store.require_class("ice").id not in store.get_gaits()


def test_the_command_redoes_what_another_process_undid(store, sals):
    store.undo()
    assert sals("classes", "redo", "--store", store.database.path) == "restored: learned carpet\n"
    assert store.find_class("carpet")
