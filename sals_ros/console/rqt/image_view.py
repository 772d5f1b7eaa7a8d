"""A Qt widget that shows the live image scaled to fit, and converts clicks and drags to camera pixels."""

from typing import Any

from qtpy.QtCore import QPointF, QRectF, Qt, Signal
from qtpy.QtGui import QColor, QImage, QPainter, QPen, QTransform
from qtpy.QtWidgets import QSizePolicy, QWidget

from sals_ros.console.operator import ViewImage

DRAG_THRESHOLD_PIXELS = 10  # on screen; a shorter drag is a click


class ImageView(QWidget):
    picked = Signal(list)  # a point (x, y) or a box (x0, y0, x1, y1)

    def __init__(self) -> None:
        super().__init__()
        self.current_image: ViewImage | None = None
        self.is_paused = False  # on the selection's frame
        self._decoded_image = QImage()
        self._drag_corners: list[QPointF] = []  # start and end, or empty
        self.setMinimumSize(320, 240)
        self.setSizePolicy(QSizePolicy.Expanding, QSizePolicy.Expanding)
        self.setCursor(Qt.CrossCursor)

    def show_image(self, image: ViewImage | None) -> None:
        """Display `image`, unless the view is paused or a drag is in progress."""
        if image and image is not self.current_image and not (self.is_paused or self._drag_corners):
            self._set_image(image)

    def pause_on_image(self, image: ViewImage) -> None:
        self.is_paused = True
        self._set_image(image)

    def _set_image(self, image: ViewImage) -> None:
        self.current_image = image
        self._decoded_image = QImage.fromData(image.jpeg)
        self.update()

    def get_image_transform(self) -> QTransform:
        """Return the transform from camera pixels to widget coordinates."""
        width = self._decoded_image.width()
        height = self._decoded_image.height()
        scale = min(self.width() / width, self.height() / height)
        offset_x = (self.width() - scale * width) / 2
        offset_y = (self.height() - scale * height) / 2
        return QTransform(scale, 0, 0, scale, offset_x, offset_y)

    def paintEvent(self, _: Any) -> None:
        painter = QPainter(self)
        painter.fillRect(self.rect(), QColor(18, 21, 26))
        painter.setPen(Qt.white)
        if self.current_image is None:
            painter.drawText(self.rect(), Qt.AlignCenter, "Waiting for images")
            return
        painter.setRenderHint(QPainter.SmoothPixmapTransform)
        painter.setTransform(self.get_image_transform())
        painter.drawImage(0, 0, self._decoded_image)
        pen = QPen(Qt.white, 2)
        pen.setCosmetic(True)
        painter.setPen(pen)
        if self._drag_corners:
            painter.drawRect(QRectF(*self._drag_corners))

    def mousePressEvent(self, event: Any) -> None:
        if self.current_image and event.button() == Qt.LeftButton:
            self._drag_corners = [self._to_camera_pixel(event)] * 2

    def mouseMoveEvent(self, event: Any) -> None:
        if self._drag_corners:
            self._drag_corners[1] = self._to_camera_pixel(event)
            self.update()

    def mouseReleaseEvent(self, event: Any) -> None:
        if self._drag_corners:
            start = self._drag_corners[0]
            self._drag_corners = []
            box = QRectF(start, self._to_camera_pixel(event)).normalized()
            is_click = (box.width() + box.height()) * self.get_image_transform().m11() < DRAG_THRESHOLD_PIXELS
            self.picked.emit([start.x(), start.y()] if is_click else list(box.getCoords()))

    def _to_camera_pixel(self, event: Any) -> QPointF:
        inverse_transform, _ = self.get_image_transform().inverted()
        point = inverse_transform.map(QPointF(event.pos()))
        x = min(max(point.x(), 0), self._decoded_image.width() - 1)
        y = min(max(point.y(), 0), self._decoded_image.height() - 1)
        return QPointF(x, y)
