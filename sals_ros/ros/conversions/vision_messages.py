"""The segmentation topics for Nav2's semantic layer and other consumers of `vision_msgs`."""

import importlib
import importlib.util
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from sals_ros.core.class_mask import compute_confidence, rasterize_objects, render_class_mask
from sals_ros.core.frame import Shape, check_size
from sals_ros.core.objects import SeenObject
from sals_ros.ros.conversions.messages import parse_object, to_image_message
from sals_ros.ros.nodes.base import LATCHED_QOS, SalsNode
from sals_ros.ros.transport.lazy_publishers import LazyPublisher

vision_msgs: Any = importlib.util.find_spec("vision_msgs") and importlib.import_module("vision_msgs.msg")


class LabelInfoPublisher:
    """Publishes `label_info` and `vision_info` if `vision_msgs` is installed."""

    def __init__(self, node: SalsNode, topic_prefix: str, method: str, database_location: str) -> None:
        self._node = node
        self._method = method
        self._database_location = database_location
        if vision_msgs:
            self._label_publisher = node.add_publisher(vision_msgs.LabelInfo, f"{topic_prefix}label_info", LATCHED_QOS)
            self._info_publisher = node.add_publisher(vision_msgs.VisionInfo, f"{topic_prefix}vision_info", LATCHED_QOS)

    def publish(self, class_names: Mapping[int, str], database_version: int) -> None:
        if not vision_msgs:
            return
        header = Header(stamp=self._node.get_clock().now().to_msg())
        classes = [vision_msgs.VisionClass(class_id=mask_id, class_name=name) for mask_id, name in class_names.items()]
        self._label_publisher.publish(vision_msgs.LabelInfo(header=header, class_map=classes))
        info = vision_msgs.VisionInfo(
            header=header,
            method=self._method,
            database_location=self._database_location,
            database_version=database_version,
        )
        self._info_publisher.publish(info)


class SegmentationPublisher:
    """Publishes the classifier's objects as a class mask, a confidence image and detections."""

    def __init__(self, node: SalsNode) -> None:
        self._mask_publisher = LazyPublisher(node, Image, "mask")
        self._confidence_publisher = LazyPublisher(node, Image, "confidence")
        self._detections_publisher = (
            LazyPublisher(node, vision_msgs.Detection2DArray, "detections") if vision_msgs else None
        )

    def publish(self, message: Any, shape: Shape, mask_ids: Mapping[str, int]) -> None:
        """Publish the `ObjectArray` `message` of a frame of `shape`. `mask_ids` is keyed by class name."""
        outputs = (self._mask_publisher, self._confidence_publisher, self._detections_publisher)
        if not any(output and output.has_subscribers for output in outputs):
            return
        check_size(*shape)
        objects = [parse_object(entry) for entry in message.objects]
        header = message.header
        self._mask_publisher.publish(lambda: to_image_message(render_class_mask(objects, shape, mask_ids), header))
        self._confidence_publisher.publish(lambda: to_image_message(render_confidence(objects, shape), header))
        if self._detections_publisher:
            self._detections_publisher.publish(lambda: to_detections_message(objects, header))


def render_confidence(objects: Sequence[SeenObject], shape: Shape) -> np.ndarray:
    return rasterize_objects(objects, shape, lambda seen_object: round(255 * compute_confidence(seen_object)), 0)


def to_detections_message(objects: Sequence[SeenObject], header: Any) -> Any:
    detections = []
    for seen_object in objects:
        if not seen_object.mask:
            continue
        result = vision_msgs.ObjectHypothesisWithPose()
        result.hypothesis.class_id = seen_object.label or "unknown"
        result.hypothesis.score = compute_confidence(seen_object)
        detection = vision_msgs.Detection2D(header=header, id=str(seen_object.track_id), results=[result])
        box = seen_object.mask.box
        detection.bbox.center.position.x, detection.bbox.center.position.y = box.center
        detection.bbox.size_x = float(box.width)
        detection.bbox.size_y = float(box.height)
        detections.append(detection)
    return vision_msgs.Detection2DArray(header=header, detections=detections)
