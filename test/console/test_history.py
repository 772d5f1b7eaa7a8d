"""The order of the store's and the tracker's actions in the console's undo history."""

import pytest
from stores import add_lesson

from sals_ros.console.live.history import UndoHistory
from sals_ros.core.errors import SalsError
from sals_ros.recognition.storage.class_store import ClassStore


class Console:
    def __init__(self, path):
        self.store = ClassStore(path)
        self.history = UndoHistory(self._step_store)

    def teach_class(self, name):
        add_lesson(self.store, name)
        self.history.store_history = self.store.database.get_history()

    def drop_track(self, revert=lambda: None):
        self.history.run_tracker_action("dropped", lambda: None, revert)

    def run_all_steps(self, is_redo):
        summaries = []
        while step := self.history.get_next_step(is_redo):
            self.history.run_step(step.id, is_redo)
            summaries.append(step.summary)
        return summaries

    def _step_store(self, action_id, is_redo):
        message = self.store.database.step_history(is_redo, action_id)
        self.history.store_history = self.store.database.get_history()
        return message


@pytest.fixture
def console(tmp_path):
    console = Console(tmp_path / "classes.sqlite3")
    console.teach_class("a")
    return console


def test_steps_are_undone_and_redone_in_order(console):
    console.drop_track()
    console.teach_class("b")
    assert console.run_all_steps(is_redo=False) == ["learned b", "dropped", "learned a"]
    assert console.run_all_steps(is_redo=True) == ["learned a", "dropped", "learned b"]


def test_a_new_lesson_discards_the_redo_steps(console):
    console.drop_track()
    console.run_all_steps(is_redo=False)
    console.teach_class("b")
    assert console.history.get_next_step(is_redo=True) is None


def test_a_repeated_request_does_not_undo_the_earlier_lesson(console):
    console.drop_track()
    step = console.history.get_next_step(is_redo=False)
    console.history.run_step(step.id, is_redo=False)
    with pytest.raises(SalsError, match="another change came first"):
        console.history.run_step(step.id, is_redo=False)
    assert console.store.find_class("a")


def test_a_refused_step_does_not_block_the_earlier_ones(console):
    def refuse_revert():
        raise SalsError("refused")

    console.drop_track(refuse_revert)
    with pytest.raises(SalsError, match="refused"):
        console.run_all_steps(is_redo=False)
    assert console.run_all_steps(is_redo=False) == ["learned a"]
