"""One undo history over the class store's actions and the console's changes to the tracker."""

import threading
import uuid
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from sals_ros.console.operator import HistoryStep, UnavailableError
from sals_ros.core.errors import SalsError
from sals_ros.recognition.storage.database import UNDO_DEPTH, History

STALE_STEP_MESSAGE = "another change came first; check the button and try again"


@dataclass
class TrackerAction:
    step: HistoryStep
    apply: Callable[[], object]
    revert: Callable[[], object]
    previous_id: int  # of the store's action that it follows
    newest_id: int = 0  # of the store when this was undone; a newer action discards the redo step


class UndoHistory:
    """The store's actions persist. Those of the tracker last as long as this object, as its tracks are not stored."""

    def __init__(self, step_store: Callable[[int, bool], str]) -> None:
        """`step_store(action_id, is_redo)` undoes or redoes an action of the store, and returns a message."""
        self.store_history = History()
        self._step_store = step_store
        self._applied: deque[TrackerAction] = deque(maxlen=UNDO_DEPTH)
        self._reverted: list[TrackerAction] = []
        self._lock = threading.Lock()

    def run_tracker_action(self, summary: str, apply: Callable[[], object], revert: Callable[[], object]) -> None:
        """Call `apply`, and record it as one undo step."""
        with self._lock:
            apply()
            step = HistoryStep(uuid.uuid4().hex, summary)
            self._applied.append(TrackerAction(step, apply, revert, self.store_history.undo_id))
            self._reverted.clear()

    def get_next_step(self, is_redo: bool) -> HistoryStep | None:
        if action := self._find_tracker_action(is_redo):
            return action.step
        history = self.store_history
        action_id = history.redo_id if is_redo else history.undo_id
        summary = history.redo_summary if is_redo else history.undo_summary
        return HistoryStep(str(action_id), summary) if action_id else None

    def run_step(self, step_id: str, is_redo: bool) -> str:
        """Undo or redo the step `step_id`, which must be the next one. Return a message."""
        with self._lock:
            if (action := self._find_tracker_action(is_redo)) is None:
                if not (step := self.get_next_step(is_redo)) or step.id != step_id:
                    raise SalsError(STALE_STEP_MESSAGE)
                return self._step_store(int(step_id), is_redo)
            if action.step.id != step_id:
                raise SalsError(STALE_STEP_MESSAGE)
            source, target = (self._reverted, self._applied) if is_redo else (self._applied, self._reverted)
            try:
                (action.apply if is_redo else action.revert)()
            except SalsError as error:
                if not isinstance(error, UnavailableError):  # a refused step must not block the earlier ones
                    source.pop()
                raise
            action.newest_id = self.store_history.newest_id
            target.append(source.pop())
            return f"{'restored' if is_redo else 'took back'}: {action.step.summary}"

    def _find_tracker_action(self, is_redo: bool) -> TrackerAction | None:
        """Return the tracker's next action, unless one of the store comes first."""
        history = self.store_history
        if not (actions := list(self._reverted if is_redo else self._applied)):
            return None
        action = actions[-1]
        if not is_redo:
            return action if history.undo_id <= action.previous_id else None
        is_next = not history.redo_id or history.redo_id > action.previous_id
        return action if is_next and action.newest_id == history.newest_id else None
