"""The segmenter node: it publishes a class or unknown for every pixel of the camera's frames."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sensor_msgs.msg import Image

from sals_ros import msg
from sals_ros.core.class_mask import UNKNOWN_ID
from sals_ros.core.frame import Frame
from sals_ros.core.segmentation import Segmentation
from sals_ros.core.settings import SegmentationSettings
from sals_ros.io.message_decoding import FrameDecoder
from sals_ros.ros.conversions.messages import to_image_message
from sals_ros.ros.conversions.segmentation_messages import to_segmentation_message
from sals_ros.ros.conversions.vision_messages import LabelInfoPublisher
from sals_ros.ros.nodes.base import LATCHED_QOS, SalsNode
from sals_ros.ros.transport.camera import CameraFeed, SerializedImage
from sals_ros.ros.transport.lazy_publishers import LazyImagePublisher, LazyPublisher
from sals_ros.runtime.backend import Backend
from sals_ros.segmentation.few_shot.segmenter import Segmenter
from sals_ros.segmentation.few_shot.unknown_regions import UnknownRegionDetector
from sals_ros.visualization.segmentation_overlay import draw_segmentation

IDLE_INTERVAL_SECONDS = 1.0  # between frames while only the queue of unknowns needs them
CAMERA_SOURCE = "camera"


class SegmenterNode(SalsNode):
    NAME = "segmenter"
    SETTINGS = SegmentationSettings
    RECEIVES_RAW_IMAGES = True
    NICENESS = 4

    def configure(self) -> None:
        self.diagnostics.device = str(Backend.select(self.settings))
        self._segmenter = Segmenter(self.settings)
        self.configured_resources.callback(self._segmenter.store.database.close)

    def activate(self) -> None:
        self._decoder = FrameDecoder()
        self._detector = UnknownRegionDetector(self._segmenter)
        self._label_publisher = LazyPublisher(self, msg.Segmentation, "segmentation/labels")
        self._region_publisher = LazyPublisher(self, msg.Segmentation, "segmentation/unknown_regions", 10)
        self._mask_publisher = LazyPublisher(self, Image, "segmentation/mask")
        self._confidence_publisher = LazyPublisher(self, Image, "segmentation/confidence")
        self._overlay_publisher = LazyImagePublisher(self, "segmentation/overlay")
        store_path = str(self._segmenter.store.database.path)
        self._label_table = LabelInfoPublisher(self, "segmentation/", "DINOv2 with patch-level columns", store_path)
        self._mask_ids: dict[int, int] = {}  # by class id
        self._table_revision = -1
        self._output_revision = -1
        self._classifier_names: dict[int, str] | None = None  # None until a classifier publishes them
        self._last_input: tuple[Frame, Any] | None = None  # a frame and its header
        self._update_label_table()
        self.add_subscription(msg.KnownClassArray, "classes", self._receive_classes, LATCHED_QOS)
        CameraFeed(self, "image", lambda image: self.submit_input(partial(self._segment_frame, image), CAMERA_SOURCE))

    def process_input(self, item: Callable[[], Any]) -> Any:
        return item()

    def _receive_classes(self, message: Any) -> None:
        self._classifier_names = {entry.class_id: entry.name for entry in message.classes}
        self.worker.submit_input(self._relabel_last_frame)

    def _segment_frame(self, serialized: SerializedImage) -> Any:
        outputs = (self._label_publisher, self._mask_publisher, self._confidence_publisher, self._overlay_publisher)
        interval_seconds = 1 / self.settings.segmentation_rate
        if not any(output.has_subscribers for output in outputs):
            interval_seconds = max(interval_seconds, IDLE_INTERVAL_SECONDS)
        self.worker.defer_source(CAMERA_SOURCE, time.monotonic() + interval_seconds)
        self._relabel_last_frame()  # a new lesson need not wait for this frame's network pass
        message = serialized.deserialize()
        frame = self._decoder.decode(message)
        self._last_input = (frame, message.header)
        segmentation = self._segmenter.process(frame)
        if not self._publish_segmentation(segmentation, frame.image, message.header):
            return None
        if self._region_publisher.has_subscribers and (regions := self._detector.detect_regions(frame.stamp)):
            self._region_publisher.publish(
                lambda: to_segmentation_message(segmentation, frame.image, message.header, regions)
            )
        return message.header

    def _relabel_last_frame(self) -> None:
        """Show a change to the classes at once, even if frames are slow or paused."""
        self._segmenter.refresh()
        self._update_label_table()
        if self._last_input and self._output_revision != self._segmenter.revision:
            frame, header = self._last_input
            self._publish_segmentation(self._segmenter.relabel_last_frame(), frame.image, header)

    def _publish_segmentation(self, segmentation: Segmentation, image: np.ndarray, header: Any) -> bool:
        """Publish nothing and return False while the class ids would have another meaning for the other nodes."""
        self._update_label_table()
        is_consistent = self._classifier_names in (None, segmentation.names)
        self.diagnostics.warnings_by_source["store"] = (
            ""
            if is_consistent
            else f"the classes in {self._segmenter.store.database.path} differ from the classifier's; "
            "run both nodes on one host, with the same store"
        )
        if is_consistent:
            self._output_revision = segmentation.revision
            self._label_publisher.publish(lambda: to_segmentation_message(segmentation, image, header))
            self._mask_publisher.publish(
                lambda: to_image_message(segmentation.render_mask(self._mask_ids, UNKNOWN_ID), header)
            )
            self._confidence_publisher.publish(lambda: to_image_message(segmentation.confidence, header))
            self._overlay_publisher.publish(lambda: draw_segmentation(image, segmentation), header)
        return is_consistent

    def _update_label_table(self) -> None:
        if self._table_revision != self._segmenter.revision:
            self._table_revision = self._segmenter.revision
            self._mask_ids = self._segmenter.store.get_mask_ids()
            names = {self._mask_ids[key]: name for key, name in self._segmenter.names.items() if key in self._mask_ids}
            self._label_table.publish({UNKNOWN_ID: "unknown", **names}, self._table_revision)


NODE = SegmenterNode
