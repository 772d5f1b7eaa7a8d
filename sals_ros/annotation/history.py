"""Actions that change the annotation database and its class store together, and their undo."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from sals_ros.annotation.storage.database import AnnotationDatabase
from sals_ros.core.errors import SalsError
from sals_ros.recognition.storage.class_store import ClassStore
from sals_ros.recognition.storage.database import UNDO_DEPTH


class Action(NamedTuple):
    summary: str
    log_position: int  # of the database's undo log, before the action
    store_action_count: int


class ActionHistory:
    """The actions of this process. `on_revert` is called after an undo or a rollback."""

    def __init__(self, database: AnnotationDatabase, store: ClassStore, on_revert: Callable[[], None]) -> None:
        self._database = database
        self._store = store
        self._on_revert = on_revert
        self._undo_log = database.create_undo_log()
        self._actions: list[Action] = []
        self._is_recording = False
        self._store_revision = store.get_revision()

    @contextmanager
    def record_action(self, summary: str) -> Iterator[None]:
        """Make the block one undo step, or revert it after an exception. A nested block joins the outer one."""
        if self._is_recording:
            yield
            return
        self._check_store_revision()
        log_position = self._undo_log.get_position()
        self._is_recording = True
        try:
            with self._database.transaction():
                yield
        except BaseException:
            self._revert_store(self._store.get_revision() - self._store_revision)
            self._on_revert()
            raise
        finally:
            self._is_recording = False
        revision = self._store.get_revision()
        self._actions.append(Action(summary, log_position, revision - self._store_revision))
        self._store_revision = revision
        while sum(action.store_action_count for action in self._actions) > UNDO_DEPTH:
            del self._actions[0]

    def get_undo_summary(self) -> str | None:
        self._check_store_revision()
        return self._actions[-1].summary if self._actions else None

    def undo_action(self) -> str:
        """Revert the last action and return its summary."""
        if (summary := self.get_undo_summary()) is None:
            raise SalsError("there is nothing to undo")
        action = self._actions[-1]
        with self._database.transaction():
            self._undo_log.revert_changes(action.log_position)
            self._revert_store(action.store_action_count)
        self._actions.pop()
        self._on_revert()
        return summary

    def clear_actions(self) -> None:
        self._actions.clear()

    def _check_store_revision(self) -> None:
        """Clear the history if another process changed the store, since the store would undo that change first."""
        if (revision := self._store.get_revision()) != self._store_revision:
            self.clear_actions()
            self._store_revision = revision

    def _revert_store(self, action_count: int) -> None:
        for _ in range(action_count):
            self._store.undo()
        self._store_revision = self._store.get_revision()
