"""The queue of unknowns as a Qt list, with a button for each suggested name."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from qtpy import QtWidgets as qt
from qtpy.QtCore import QSize, Qt, Signal
from qtpy.QtGui import QIcon, QImage, QPixmap

ICON_SIDE = 96  # pixels
LIST_WIDTH = 260
MARGIN = 4


def escape_mnemonics(text: str) -> str:
    """Return `text` for a button, which would take a single ampersand as a keyboard shortcut."""
    return text.replace("&", "&&")


class UnknownList(qt.QListWidget):
    """Each item has its `unknown_id` as `Qt.UserRole`."""

    suggestion_accepted = Signal(object, str)  # unknown_id, which can exceed Qt's int, and name

    def __init__(self) -> None:
        super().__init__()
        self.setIconSize(QSize(ICON_SIDE, ICON_SIDE))
        self.setFixedWidth(LIST_WIDTH)

    def add_entry(self, entry: dict[str, Any], jpeg: bytes) -> Any:
        """Append an entry of `Overview.unknowns`, and return its item."""
        item = qt.QListWidgetItem(QIcon(QPixmap.fromImage(QImage.fromData(jpeg))), "", self)
        item.setData(Qt.UserRole, entry["id"])
        item.setData(Qt.AccessibleTextRole, "unknown")
        panel = self._create_panel(entry["id"], entry["sightings"], entry["suggestions"])
        item.setSizeHint(QSize(0, max(panel.sizeHint().height(), ICON_SIDE + 2 * MARGIN)))
        self.setItemWidget(item, panel)
        return item

    def _create_panel(self, unknown_id: int, sighting_count: int, suggestions: Sequence[str]) -> Any:
        panel = qt.QWidget()
        layout = qt.QVBoxLayout(panel)
        layout.setContentsMargins(MARGIN, MARGIN, MARGIN, MARGIN)
        layout.setSpacing(MARGIN)
        layout.addWidget(qt.QLabel(f"? seen {sighting_count}x"))
        for name in suggestions:
            button = qt.QPushButton(escape_mnemonics(name))
            button.clicked.connect(partial(self._accept_suggestion, unknown_id, name))
            layout.addWidget(button)
        return panel

    def _accept_suggestion(self, unknown_id: int, name: str, *_: object) -> None:
        self.suggestion_accepted.emit(unknown_id, name)
