"""The operator console as a Qt widget."""

import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

from qtpy import QtWidgets as qt
from qtpy.QtCore import QStringListModel, Qt, QTimer, Signal

from sals_ros.console.operator import (
    MAIN_VIEW,
    MAP_VIEW,
    Command,
    Operator,
    Overview,
    Reply,
    UnavailableError,
    ViewImage,
)
from sals_ros.console.rqt.image_view import ImageView
from sals_ros.console.rqt.selection import Selection
from sals_ros.console.rqt.terrain_panel import TerrainPanel
from sals_ros.console.rqt.unknown_list import UnknownList, escape_mnemonics
from sals_ros.core.errors import SalsError

IMAGE_INTERVAL_MS = 30
OVERVIEW_INTERVAL_MS = 300
MAX_BUTTON_WIDTH = 320  # pixels
MIN_OUTAGE_MESSAGE_SECONDS = 3.0


class OperatorWidget(qt.QWidget):
    callback_posted = Signal(object)  # runs a function on the GUI thread

    def __init__(self, operator: Operator) -> None:
        super().__init__()
        self._operator = operator
        self._executor = ThreadPoolExecutor(1)  # one thread, so that a label runs after the pick that it applies to
        self._find_executor = ThreadPoolExecutor(1)  # a search takes seconds, and must not delay the other commands
        self._selection: Selection | None = None
        self._overview = Overview("")
        self._outage_time = math.inf  # of the displayed error, if it ends when the robot is ready again
        self._history_click_time = -math.inf
        self.setWindowTitle("sals_ros console")
        self.setObjectName("SalsConsole")

        self.image_view = ImageView()
        self.view_selector = qt.QComboBox(sizeAdjustPolicy=qt.QComboBox.AdjustToContents)
        self.terrain_panel = TerrainPanel()
        self.unknown_list = UnknownList()
        self.name_input = qt.QLineEdit()
        self.gait_selector = qt.QComboBox(sizeAdjustPolicy=qt.QComboBox.AdjustToContents)
        self.teach_button = qt.QPushButton("Teach")
        self.ground_button = qt.QPushButton("Name the ground just driven over", checkable=True, visible=False)
        self.undo_button = qt.QPushButton("Undo", enabled=False, maximumWidth=MAX_BUTTON_WIDTH)
        self.redo_button = qt.QPushButton("Redo", enabled=False, maximumWidth=MAX_BUTTON_WIDTH)
        self.reject_button = qt.QPushButton(maximumWidth=MAX_BUTTON_WIDTH)
        self.resume_button = qt.QPushButton("Back to live", shortcut="Esc")
        self.find_input = qt.QLineEdit(placeholderText="Find and follow: a description, then Enter", visible=False)
        self.message_label = qt.QLabel(textFormat=Qt.PlainText, wordWrap=True)
        self.status_label = qt.QLabel(textFormat=Qt.PlainText, wordWrap=True)
        self._class_names = QStringListModel()
        self.name_input.setCompleter(qt.QCompleter(self._class_names, self, caseSensitivity=Qt.CaseInsensitive))
        self.view_selector.addItem(MAIN_VIEW)
        self._build_layout()
        self._connect_signals()
        self._set_selection(None)
        self._timers = [
            QTimer(self, interval=IMAGE_INTERVAL_MS, timeout=self._refresh_image),
            QTimer(self, interval=OVERVIEW_INTERVAL_MS, timeout=self._refresh_overview),
        ]
        for timer in self._timers:
            timer.start()

    def stop(self) -> None:
        for timer in self._timers:
            timer.stop()
        self._executor.shutdown(cancel_futures=True)
        self._find_executor.shutdown(wait=False, cancel_futures=True)

    def _build_layout(self) -> None:
        header_row = build_row(self.status_label, self.view_selector, self.undo_button, self.redo_button)
        header_row.setStretch(0, 1)
        control_row = build_row(
            self.name_input, self.gait_selector, self.teach_button, self.reject_button, self.resume_button
        )
        side_column = qt.QVBoxLayout()
        for widget in (self.terrain_panel, qt.QLabel("Waiting for a name"), self.unknown_list):
            side_column.addWidget(widget)
        grid = qt.QGridLayout(self)
        grid.addLayout(header_row, 0, 0, 1, 2)
        grid.addWidget(self.image_view, 1, 0)
        grid.addLayout(control_row, 2, 0)
        grid.addWidget(self.find_input, 3, 0)
        grid.addWidget(self.message_label, 4, 0)
        grid.addLayout(side_column, 1, 1)
        grid.addWidget(self.ground_button, 2, 1)
        grid.setRowStretch(1, 1)
        grid.setColumnStretch(0, 1)

    def _connect_signals(self) -> None:
        self.callback_posted.connect(self._run_callback)
        self.image_view.picked.connect(self._pick_region)
        self.view_selector.activated.connect(lambda _: self._set_selection(None))
        self.unknown_list.itemClicked.connect(self._select_unknown)
        self.unknown_list.itemActivated.connect(self._select_unknown)
        self.unknown_list.suggestion_accepted.connect(self._accept_suggestion)
        self.find_input.returnPressed.connect(self._submit_search)
        self.name_input.returnPressed.connect(self.teach_button.click)
        self.teach_button.clicked.connect(lambda: self._submit_label(self.name_input.text()))
        self.reject_button.clicked.connect(self._submit_rejection)
        self.resume_button.clicked.connect(lambda: self._set_selection(None))
        self.ground_button.clicked.connect(
            lambda is_checked: self._set_selection(Selection(is_ground=True) if is_checked else None)
        )
        self.undo_button.clicked.connect(lambda: self._submit_history_step("undo"))
        self.redo_button.clicked.connect(lambda: self._submit_history_step("redo"))

    def _run_callback(self, callback: Callable[[], None]) -> None:
        callback()

    def _refresh_image(self) -> None:
        if self.isVisible():
            self.image_view.show_image(self._operator.get_image(self.view_selector.currentText()))

    def _refresh_overview(self) -> None:
        previous = self._overview
        current = self._operator.get_overview()
        self._overview = current
        self.status_label.setText("\n".join([current.summary, *(f"⚠ {warning}" for warning in current.warnings)]))
        if current.is_ready and time.monotonic() - self._outage_time > MIN_OUTAGE_MESSAGE_SECONDS:
            self._show_message("the robot responds again")
        if current.classes != previous.classes:
            self._class_names.setStringList(sorted(entry["name"] for entry in current.classes or ()))
        for button, title, step in ((self.undo_button, "Undo", current.undo), (self.redo_button, "Redo", current.redo)):
            button.setEnabled(step is not None)
            button.setText(f"{title}: {escape_mnemonics(step.summary)}" if step else title)
        self.ground_button.setVisible("label_ground" in current.actions)
        self.find_input.setVisible("find" in current.actions)
        self.gait_selector.setVisible(bool(current.gaits))
        if current.gaits != previous.gaits:
            self.gait_selector.clear()
            for gait in ("", *current.gaits):
                self.gait_selector.addItem(gait or "Gait: as set", gait)
        if current.views != previous.views:
            view = self.view_selector.currentText()
            self.view_selector.clear()
            self.view_selector.addItems(current.views)
            self.view_selector.setCurrentText(view)
        if current.unknowns != previous.unknowns:
            self._populate_unknown_list()
            if self._selection and self._get_selected_unknown_id():
                self._executor.submit(self._load_highlight, self._selection)
        has_map = self.isVisible() and current.terrain and current.terrain.state != "off"
        self.terrain_panel.show_terrain(current.terrain, self._operator.get_image(MAP_VIEW) if has_map else None)

    def _populate_unknown_list(self) -> None:
        self.unknown_list.clear()
        for entry in self._overview.unknowns:
            with suppress(SalsError):  # the entry was labelled after the overview was taken
                item = self.unknown_list.add_entry(entry, self._operator.get_thumbnail("unknown", entry["id"]))
                item.setSelected(entry["id"] == self._get_selected_unknown_id())

    def _get_selected_unknown_id(self) -> int | None:
        return self._selection.fields.get("unknown_id") if self._selection else None

    def _set_selection(self, selection: Selection | None, name: str = "", gait_index: int = 0) -> None:
        """The name and gait of the previous selection never carry over."""
        self._selection = selection
        self.name_input.setText(name)
        self.gait_selector.setCurrentIndex(gait_index)
        self._show_selection()
        if selection:
            self.name_input.setFocus()

    def _show_selection(self) -> None:
        selection = self._selection
        for control in (self.name_input, self.gait_selector, self.teach_button):
            control.setEnabled(selection is not None)
        self.name_input.setPlaceholderText("Class name, then Enter" if selection else "Click or box any region")
        self.ground_button.setChecked(bool(selection and selection.is_ground))
        self.reject_button.setVisible(bool(selection and selection.label))
        self.reject_button.setText(f"This is not {escape_mnemonics(selection.label if selection else '')}")
        self.resume_button.setVisible(bool(selection and selection.image))
        self.image_view.is_paused = False
        if selection and selection.image:
            self.image_view.pause_on_image(selection.image)
        if self._get_selected_unknown_id() is None:
            self.unknown_list.clearSelection()

    def _pick_region(self, coordinates: list[float]) -> None:
        if not ((image := self.image_view.current_image) and image.frame):  # none for a sensor or an unknown
            return
        fields = {"view": self.view_selector.currentText(), "stamp": image.stamp, "frame": image.frame}
        selection = Selection(fields, image)
        self._set_selection(selection)

        def show_result() -> None:
            if self._selection is selection:
                self._set_selection(None) if selection.is_unresolved else self._show_selection()

        def run_pick() -> None:
            if reply := self._run_command("pick", coordinates=coordinates, **fields):
                selection.set_region(reply)
            self.callback_posted.emit(show_result)

        self._executor.submit(run_pick)

    def _select_unknown(self, item: Any) -> None:
        self._set_selection(selection := Selection({"unknown_id": item.data(Qt.UserRole)}))
        self._executor.submit(self._load_highlight, selection)

    def _load_highlight(self, selection: Selection) -> None:
        """Pause on the frame and outline that naming the selected unknown would teach."""
        with suppress(SalsError):  # naming it reports the same error
            selection.image = ViewImage(self._operator.get_thumbnail("highlight", selection.fields["unknown_id"]), 0, 0)
            self.callback_posted.emit(self._show_selection)

    def _submit_label(self, name: str) -> None:
        action = "label_ground" if self._selection and self._selection.is_ground else "label"
        self._submit_selection(action, name=name, gait=self.gait_selector.currentData() or "")

    def _submit_rejection(self) -> None:
        if self._selection:
            self._submit_selection("reject", name=self._selection.label)

    def _submit_selection(self, action: str, **fields: Any) -> None:
        """Release the selection at once, so that the next one starts empty, and restore it if the command fails."""
        if (selection := self._selection) is None:
            return
        name = self.name_input.text()
        gait_index = self.gait_selector.currentIndex()
        self._set_selection(None)

        def restore_selection() -> None:
            if self._selection is None:
                self._set_selection(selection, name, gait_index)

        def run_action() -> None:
            if not selection.is_unresolved and not self._run_command(action, **selection.fields, **fields):
                self.callback_posted.emit(restore_selection)

        self._executor.submit(run_action)

    def _accept_suggestion(self, unknown_id: int, name: str) -> None:
        """Label that unknown. The gait selector applies only if the unknown is the selection."""
        if unknown_id == self._get_selected_unknown_id():
            self._submit_label(name)
        else:
            self._executor.submit(self._run_command, "label", name=name, unknown_id=unknown_id)

    def _submit_history_step(self, action: str) -> None:
        is_double_click = time.monotonic() - self._history_click_time < qt.QApplication.doubleClickInterval() / 1e3
        if not is_double_click and (step := getattr(self._overview, action)):
            self._history_click_time = time.monotonic()
            self._executor.submit(self._run_command, action, step_id=step.id)

    def _submit_search(self) -> None:
        def run_search(text: str) -> None:
            self._run_command("find", text=text)
            self.callback_posted.emit(partial(self.find_input.setReadOnly, False))

        if not self.find_input.isReadOnly():
            self.find_input.setReadOnly(True)  # until the search has finished
            self._show_message("searching…")
            self._find_executor.submit(run_search, self.find_input.text())

    def _run_command(self, action: str, **fields: Any) -> Reply | None:
        """Run a command on an executor's thread, and show its message. Return None if it fails."""
        try:
            reply = self._operator.run_command(Command.model_validate({"action": action, **fields}))
        except SalsError as error:
            self.callback_posted.emit(partial(self._show_message, str(error), error))
            return None
        self.callback_posted.emit(partial(self._show_message, reply.message))
        return reply

    def _show_message(self, message: str, error: SalsError | None = None) -> None:
        self.message_label.setText(("⚠ " if error else "") + message[:1].upper() + message[1:])
        self._outage_time = time.monotonic() if isinstance(error, UnavailableError) else math.inf


def build_row(*widgets: Any) -> Any:
    row = qt.QHBoxLayout()
    for widget in widgets:
        row.addWidget(widget)
    return row
