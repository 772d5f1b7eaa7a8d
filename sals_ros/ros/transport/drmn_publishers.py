"""The topics of one DRMN sensor, or of the fused sensors."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sensor_msgs.msg import Image

from sals_ros.msg import KnownClass, KnownClassArray
from sals_ros.ros.conversions.messages import to_image_message
from sals_ros.ros.conversions.vision_messages import LabelInfoPublisher
from sals_ros.ros.nodes.base import LATCHED_QOS, SalsNode
from sals_ros.ros.transport.lazy_publishers import LazyImagePublisher, LazyPublisher
from sals_ros.segmentation.drmn.segmentation import Segmentation
from sals_ros.visualization.overlay import draw_classes


class DrmnPublishers:
    def __init__(self, node: SalsNode, name: str, class_names: Sequence[str], method: str, model_path: str) -> None:
        prefix = f"drmn/{name}/"
        self._class_names = class_names
        self._mask_publisher = LazyPublisher(node, Image, f"{prefix}mask")
        self._confidence_publisher = LazyPublisher(node, Image, f"{prefix}confidence")
        self._overlay_publisher = LazyImagePublisher(node, f"{prefix}overlay")
        names = dict(enumerate(class_names))
        classes = [KnownClass(class_id=class_id, name=class_name) for class_id, class_name in names.items()]
        node.add_publisher(KnownClassArray, f"{prefix}classes", LATCHED_QOS).publish(KnownClassArray(classes=classes))
        LabelInfoPublisher(node, prefix, method, model_path).publish(names, 1)  # a sensor never changes

    @property
    def has_subscribers(self) -> bool:
        publishers = (self._mask_publisher, self._confidence_publisher, self._overlay_publisher)
        return any(publisher.has_subscribers for publisher in publishers)

    def publish(self, segmentation: Segmentation, render_image: Callable[[], np.ndarray], header: Any) -> None:
        """`render_image` returns the frame as RGB; it is called only for the overlay."""
        self._mask_publisher.publish(lambda: to_image_message(segmentation.labels, header))
        self._confidence_publisher.publish(lambda: to_image_message(segmentation.confidence(), header))
        self._overlay_publisher.publish(
            lambda: draw_classes(render_image(), segmentation.labels, self._class_names), header
        )
