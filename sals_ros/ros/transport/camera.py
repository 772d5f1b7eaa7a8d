"""Camera subscriptions that match the publisher's message type and QoS, whichever side starts first."""

import struct
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from rclpy.event_handler import SubscriptionEventCallbacks
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import CompressedImage, Image

from sals_ros.core.errors import SalsError
from sals_ros.io.message_decoding import COMPRESSED_IMAGE_TYPE, IMAGE_TYPE
from sals_ros.ros.nodes.base import SalsNode
from sals_ros.ros.transport.camera_selection import select_camera_topic
from sals_ros.ros.transport.middleware import get_transport_hint

MESSAGE_TYPES = {IMAGE_TYPE: Image, COMPRESSED_IMAGE_TYPE: CompressedImage}
FRAME_TIMEOUT_SECONDS = 3.0  # without a frame, before a warning
DISCOVERY_SETTLE_SECONDS = 1.0  # DDS reports the topics of several cameras one after another
POLL_PERIOD_SECONDS = 0.25


class SerializedImage(NamedTuple):
    """An image message in serialised form, so that a dropped frame is never parsed."""

    message_type: type
    data: bytes
    arrival_time: float  # seconds on the monotonic clock

    @property
    def stamp(self) -> int:
        """Return the header's stamp in nanoseconds. It follows CDR's 4-byte prefix, whose byte 1 is the endianness."""
        seconds, nanoseconds = struct.unpack_from("<iI" if self.data[1] & 1 else ">iI", self.data, 4)
        return seconds * 10**9 + nanoseconds

    def deserialize(self) -> Any:
        return deserialize_message(self.data, self.message_type)


class PublisherProfile(NamedTuple):
    """The message type and reliability of a camera.

    A best-effort subscription loses most large frames, and a reliable one does not match a best-effort publisher.
    """

    message_type: type
    reliability: ReliabilityPolicy


def get_publisher_profile(node: Any, topic: str) -> PublisherProfile | None:
    publishers = [info for info in node.get_publishers_info_by_topic(topic) if info.topic_type in MESSAGE_TYPES]
    if not publishers:
        return None
    is_reliable = all(info.qos_profile.reliability == ReliabilityPolicy.RELIABLE for info in publishers)
    reliability = ReliabilityPolicy.RELIABLE if is_reliable else ReliabilityPolicy.BEST_EFFORT
    return PublisherProfile(MESSAGE_TYPES[publishers[0].topic_type], reliability)


def subscribe_to_images(
    node: Any,
    topic: str,
    profile: PublisherProfile,
    on_image: Callable[[SerializedImage], None],
    on_loss: Callable[[int], None],
) -> Any:
    """Return a raw subscription. `on_loss` receives the number of newly lost messages."""
    return node.create_subscription(
        profile.message_type,
        topic,
        lambda data: on_image(SerializedImage(profile.message_type, data, time.monotonic())),
        QoSProfile(depth=1, reliability=profile.reliability),
        event_callbacks=SubscriptionEventCallbacks(message_lost=lambda event: on_loss(event.total_count_change)),
        raw=True,
    )


def list_image_topics(node: Any) -> list[str]:
    """Return the image topics that have a publisher, except those in `node`'s own namespace."""
    return [
        topic
        for topic, type_names in node.get_topic_names_and_types()
        if MESSAGE_TYPES.keys() & set(type_names)
        and not topic.startswith(f"{node.get_namespace()}/")
        and node.count_publishers(topic)
    ]


def describe_missing_topic(node: Any, topic: str) -> str:
    return f"nothing publishes images on {topic}; live image topics: {', '.join(list_image_topics(node)) or 'none'}"


def is_remapped(node: Any, topic: str) -> bool:
    return node.resolve_topic_name(topic) != node.resolve_topic_name(topic, only_expand=True)


class CameraTopicResolver:
    """Resolves a node's colour topic: the remapping of `image`, or else the camera that is discovered first."""

    def __init__(self, node: Any) -> None:
        self._node = node
        self._default_topic = node.resolve_topic_name("image")
        self._selected_topic = self._default_topic if is_remapped(node, "image") else ""
        self._discovered_topics: list[str] = []
        self._change_time = time.monotonic()

    def resolve_topic(self) -> str:
        """Return the topic, which never changes once found. Raise `SalsError` until then; call it periodically."""
        if not self._selected_topic:
            has_publisher = self._node.count_publishers(self._default_topic)
            self._selected_topic = self._default_topic if has_publisher else self._discover_topic()
            self._node.get_logger().info(f"using the camera on {self._selected_topic}")
        return self._selected_topic

    def _discover_topic(self) -> str:
        if (topics := list_image_topics(self._node)) != self._discovered_topics:
            self._discovered_topics = topics
            self._change_time = time.monotonic()
        topic = select_camera_topic(topics, self._node.get_namespace().rpartition("/")[0])
        if time.monotonic() - self._change_time < DISCOVERY_SETTLE_SECONDS:
            raise SalsError("discovering cameras")
        return topic


class CameraFeed:
    """A subscription that matches the publishers' profile, and is recreated when that changes."""

    def __init__(
        self, node: SalsNode, topic: str, on_image: Callable[[SerializedImage], None], is_required: bool = True
    ) -> None:
        """Subscribe to `topic`; `image` is resolved by `CameraTopicResolver`. Report timeouts if `is_required`."""
        self._node = node
        self._name = topic
        self._get_topic = (
            CameraTopicResolver(node).resolve_topic if topic == "image" else lambda: node.resolve_topic_name(topic)
        )
        self._on_image = on_image
        self._is_required = is_required
        self._subscription: Any = None
        self._profile: PublisherProfile | None = None
        self._last_activity_time = time.monotonic()
        node.active_resources.callback(self._unsubscribe)
        node.add_timer(POLL_PERIOD_SECONDS, self._poll_publishers)

    def _poll_publishers(self) -> None:
        warning = ""
        try:
            self._update_subscription()
        except SalsError as error:
            if self._is_required and self._has_timed_out():
                warning = str(error)
        if warning and warning != self._node.diagnostics.warnings_by_source.get(self._name):
            self._node.get_logger().warning(warning)
        self._node.diagnostics.warnings_by_source[self._name] = warning

    def _update_subscription(self) -> None:
        """Match the publishers. Raise `SalsError` with the cause while no frames arrive."""
        topic = self._get_topic()
        profile = get_publisher_profile(self._node, topic)
        if profile and profile != self._profile:
            self._unsubscribe()
            self._profile = profile
            self._last_activity_time = time.monotonic()
            self._subscription = subscribe_to_images(self._node, topic, profile, self._forward_image, self._report_loss)
        if not self._has_timed_out():
            return
        if profile is None:
            raise SalsError(describe_missing_topic(self._node, topic))
        raise SalsError(f"no frames arrive on {topic}; if the camera is running, {get_transport_hint()}")

    def _has_timed_out(self) -> bool:
        return time.monotonic() - self._last_activity_time > FRAME_TIMEOUT_SECONDS

    def _forward_image(self, image: SerializedImage) -> None:
        self._last_activity_time = image.arrival_time
        self._on_image(image)

    def _report_loss(self, count: int) -> None:
        message = f"frames on {self._get_topic()} are lost in transport; {get_transport_hint()}"
        self._node.warn_once("lost in transport", message, count)

    def _unsubscribe(self) -> None:
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
        self._subscription = None
        self._profile = None
