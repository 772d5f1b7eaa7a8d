"""A DRMN's masks as the labels of the live terrain."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import cv2
from sensor_msgs.msg import Image

from sals_ros import msg
from sals_ros.core.errors import add_error_context
from sals_ros.io.message_decoding import decode_pixels
from sals_ros.mapping.sensor_classes import SensorClassMap
from sals_ros.mapping.traversability import TraversabilityPolicy
from sals_ros.ros.conversions.messages import to_byte_array
from sals_ros.ros.nodes.base import LATCHED_QOS, SalsNode
from sals_ros.ros.transport.live_terrain import LiveTerrain


class SensorLabelFeed:
    """Receives the classifier's class lists in place of `policy`, and passes them on with the sensor's classes."""

    def __init__(self, node: SalsNode, policy: TraversabilityPolicy, terrain: LiveTerrain) -> None:
        self._node = node
        self._policy = policy
        self._terrain = terrain
        self._prefix = f"drmn/{node.settings.terrain_sensor}"
        self._sensor_names: dict[int, str] = {}  # by mask value
        self._taught_classes: list[tuple[int, str, str]] | None = None
        self._merged_classes: list[tuple[int, str]] = []
        self._class_map: SensorClassMap | None = None

    def subscribe(self) -> None:
        self._node.add_subscription(msg.KnownClassArray, f"{self._prefix}/classes", self._on_classes, LATCHED_QOS)
        self._node.add_subscription(Image, f"{self._prefix}/mask", self._on_mask)

    def set_classes(self, classes: Iterable[tuple[int, str, str]]) -> None:
        self._taught_classes = list(classes)
        self._update_class_map()

    def set_merged_classes(self, merged_classes: Iterable[tuple[int, str]]) -> None:
        self._merged_classes = list(merged_classes)
        self._update_class_map()
        self._policy.set_merged_classes(self._merged_classes)

    def _on_classes(self, message: Any) -> None:
        self._sensor_names = {entry.class_id: entry.name for entry in message.classes}
        self._update_class_map()

    def _update_class_map(self) -> None:
        self._class_map = SensorClassMap(self._sensor_names, self._taught_classes or (), self._merged_classes)
        if self._taught_classes is not None:
            self._policy.set_classes(self._class_map.classes)

    def _on_mask(self, mask: Image) -> None:
        if self._class_map:
            self._node.worker.submit_input(partial(self._process_mask, mask, self._class_map), "labels")

    def _process_mask(self, mask: Image, class_map: SensorClassMap) -> None:
        with add_error_context(f"{self._prefix}/mask"):
            labels = class_map.convert_mask(decode_pixels(mask)[0])
        png = to_byte_array(cv2.imencode(".png", labels.class_ids)[1])
        self._terrain.process_labels(
            msg.Segmentation(
                header=mask.header, height=mask.height, width=mask.width, class_ids=png, revision=labels.revision
            )
        )
