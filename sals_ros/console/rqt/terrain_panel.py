"""The walk or stop indicator, its reason and the costmap, as a Qt widget."""

from qtpy import QtWidgets as qt
from qtpy.QtCore import Qt
from qtpy.QtGui import QImage, QPixmap

from sals_ros.console.operator import TerrainStatus, ViewImage
from sals_ros.console.rqt.unknown_list import LIST_WIDTH

STATE_STYLES = {
    "walk": ("\N{BLACK UP-POINTING TRIANGLE} WALK", "#00825f"),
    "stop": ("\N{BLACK SQUARE} STOP", "#c82323"),
    "off": ("No map", "#39414d"),
}


class TerrainPanel(qt.QWidget):
    def __init__(self) -> None:
        super().__init__(visible=False, maximumWidth=LIST_WIDTH)
        self.state_label = qt.QLabel(alignment=Qt.AlignCenter)
        self.reason_label = qt.QLabel(textFormat=Qt.PlainText, wordWrap=True)
        self.map_label = qt.QLabel()
        layout = qt.QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for label in (self.state_label, self.reason_label, self.map_label):
            layout.addWidget(label)

    def show_terrain(self, status: TerrainStatus | None, map_image: ViewImage | None) -> None:
        self.setVisible(status is not None)
        if status:
            title, color = STATE_STYLES[status.state]
            self.state_label.setText(title)
            self.state_label.setStyleSheet(f"background: {color}; color: white; font: bold 28px; padding: 8px")
            self.reason_label.setText(status.reason)
        if map_image:
            pixmap = QPixmap.fromImage(QImage.fromData(map_image.jpeg))
            self.map_label.setPixmap(pixmap.scaledToWidth(LIST_WIDTH, Qt.SmoothTransformation))
