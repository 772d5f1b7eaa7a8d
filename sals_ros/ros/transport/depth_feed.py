"""A buffer of recent depth frames and the camera info, for matching with results that arrive later."""

import threading
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo

from sals_ros.core.errors import SalsError, add_error_context
from sals_ros.core.frame import is_same_frame_id
from sals_ros.core.stamps import StampMonitor
from sals_ros.io.depth import convert_to_meters
from sals_ros.io.message_decoding import decode_pixels, to_nanoseconds
from sals_ros.mapping.camera_model import CameraModel
from sals_ros.mapping.rectification import select_camera_model
from sals_ros.ros.nodes.base import LATCHED_QOS, SalsNode
from sals_ros.ros.transport.camera import (
    POLL_PERIOD_SECONDS,
    CameraFeed,
    CameraTopicResolver,
    SerializedImage,
    is_remapped,
)

MAX_BUFFER_SECONDS = 5.0
MAX_BUFFER_BYTES = 150e6
LATE_DEPTH_TIMEOUT_SECONDS = 0.1  # for which a result waits for depth that has more latency than colour


def get_info_topic(image_topic: str) -> str:
    """Return the `camera_info` topic in the namespace of `image_topic`."""
    camera_namespace = image_topic.removesuffix("/compressed").removesuffix("/compressedDepth").rpartition("/")[0]
    return f"{camera_namespace}/camera_info"


def is_latched(node: Any, topic: str) -> bool:
    publishers = node.get_publishers_info_by_topic(topic)
    return any(publisher.qos_profile.durability == LATCHED_QOS.durability for publisher in publishers)


class DepthFeed:
    """Keeps frames serialised until one is requested, and passes each to `on_frame`."""

    def __init__(self, node: SalsNode, on_frame: Callable[[SerializedImage], None]) -> None:
        self._node = node
        self._on_frame = on_frame
        self._settings = node.settings
        self._depth_topic = node.resolve_topic_name("depth")
        self._info_topic = node.resolve_topic_name("camera_info")
        self._image_topic = ""
        self._image_topic_resolver = CameraTopicResolver(node)
        self._buffer: deque[SerializedImage] = deque()
        self._buffer_condition = threading.Condition()
        self._stamp_monitor = StampMonitor()
        self._camera_info: Any = None
        self._has_latched_subscription = False
        self.is_configured = is_remapped(node, "depth")
        CameraFeed(node, "depth", self._on_depth, is_required=self.is_configured)
        # Drivers publish camera_info with every frame; a bag or a script may latch it once.
        node.add_subscription(CameraInfo, "camera_info", self._on_camera_info, qos_profile_sensor_data)
        node.add_timer(1.0, self._subscribe_to_latched_info)
        if self.is_configured:
            node.add_timer(POLL_PERIOD_SECONDS, self._resolve_image_topic)
            self._resolve_image_topic()

    def describe_missing_depth(self) -> str:
        return f"no depth has arrived on {self._depth_topic}" if self.is_configured else "no depth topic is given"

    def get_depth(self, header: Any) -> np.ndarray:
        """Return the metres of the depth frame that matches the colour `header`, or raise `SalsError`."""
        return self.decode_depth(self._find_frame(to_nanoseconds(header.stamp)).deserialize(), header.frame_id)

    def decode_depth(self, message: Any, color_frame_id: str) -> np.ndarray:
        """Return the metres of a depth `message`. Raise `SalsError` unless it is aligned with `color_frame_id`."""
        depth_frame_id = message.header.frame_id
        if not self._is_aligned(depth_frame_id, color_frame_id):
            raise SalsError(
                f"depth is not aligned with colour: their frames are '{depth_frame_id}' and '{color_frame_id}'; "
                "use the driver's aligned depth topic, or set depth_is_aligned"
            )
        with add_error_context(self._depth_topic):
            return convert_to_meters(decode_pixels(message)[0])

    def get_camera_model(self, color_frame_id: str) -> CameraModel:
        """Return the model of the camera `color_frame_id`, or raise `SalsError`."""
        if (info := self._camera_info) is None:
            raise SalsError(f"no camera_info has arrived on {self._info_topic}")
        info_frame_id = info.header.frame_id
        if info_frame_id and not self._is_aligned(info_frame_id, color_frame_id):
            raise SalsError(
                f"{self._info_topic} describes '{info_frame_id}', but the images are from '{color_frame_id}': "
                "they are not aligned"
            )
        with add_error_context(self._info_topic):
            return select_camera_model(info, self._settings.rectified, self._image_topic)

    def _is_aligned(self, frame_id: str, color_frame_id: str) -> bool:
        return self._settings.depth_is_aligned or is_same_frame_id(frame_id, color_frame_id)

    def _find_frame(self, stamp: int) -> SerializedImage:
        """Return the buffered frame nearest to `stamp`, in nanoseconds. Raise if it exceeds `depth_tolerance`."""
        tolerance = self._settings.depth_tolerance * 1e9
        with self._buffer_condition:
            if self._buffer and -1e9 < self._buffer[-1].stamp - stamp < -tolerance / 5:
                self._buffer_condition.wait(LATE_DEPTH_TIMEOUT_SECONDS)
            nearest = min(reversed(self._buffer), key=lambda frame: abs(frame.stamp - stamp), default=None)
        if nearest is None:
            raise SalsError(self.describe_missing_depth())
        if abs(offset := nearest.stamp - stamp) > tolerance:
            raise SalsError(
                f"depth on {self._depth_topic} is unmatched: its nearest stamp is {offset / 1e9:+.2f} s from colour's"
            )
        return nearest

    def _on_depth(self, frame: SerializedImage) -> None:
        max_frame_count = max(2, MAX_BUFFER_BYTES / len(frame.data))
        with self._buffer_condition:
            buffer = self._buffer
            if self._stamp_monitor.detect_restart(frame.stamp):  # a looping bag repeats its stamps
                while len(buffer) > 1:  # the newest entry is the first frame after the jump
                    buffer.popleft()
            buffer.append(frame)
            while len(buffer) > max_frame_count or frame.arrival_time - buffer[0].arrival_time > MAX_BUFFER_SECONDS:
                buffer.popleft()
            self._buffer_condition.notify()
        self._on_frame(frame)

    def _on_camera_info(self, info: Any) -> None:
        self._camera_info = info

    def _resolve_image_topic(self) -> None:
        """Once the colour topic is known, subscribe to its sibling `camera_info`, unless that name is remapped."""
        if self._image_topic:
            return
        try:
            self._image_topic = self._image_topic_resolver.resolve_topic()
        except SalsError:  # the node that subscribes to the images reports it
            return
        if not is_remapped(self._node, "camera_info"):
            self._info_topic = get_info_topic(self._image_topic)
            self._node.add_subscription(CameraInfo, self._info_topic, self._on_camera_info, qos_profile_sensor_data)

    def _subscribe_to_latched_info(self) -> None:
        if self._camera_info is not None or self._has_latched_subscription:
            return
        if is_latched(self._node, self._info_topic):
            self._has_latched_subscription = True
            self._node.add_subscription(CameraInfo, self._info_topic, self._on_camera_info, LATCHED_QOS)
