"""Publishers and subscriptions that do no work while their output has no subscriber."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sensor_msgs.msg import CompressedImage, Image

from sals_ros.ros.conversions.messages import to_image_message, to_jpeg_message
from sals_ros.ros.nodes.base import SalsNode

DEMAND_POLL_PERIOD_SECONDS = 0.25


class LazyPublisher:
    def __init__(self, node: SalsNode, message_type: type, topic: str, queue_depth: int = 1) -> None:
        self._publisher = node.add_publisher(message_type, topic, queue_depth)

    @property
    def has_subscribers(self) -> bool:
        return self._publisher.get_subscription_count() > 0

    def publish(self, build_message: Callable[[], Any]) -> None:
        """Build and publish the message if the topic has a subscriber."""
        if self.has_subscribers:
            self._publisher.publish(build_message())


class LazyImagePublisher:
    """Publishes RGB images on `topic`, and as JPEG on `<topic>/compressed`."""

    def __init__(self, node: SalsNode, topic: str) -> None:
        self._raw_publisher = LazyPublisher(node, Image, topic)
        self._jpeg_publisher = LazyPublisher(node, CompressedImage, f"{topic}/compressed")

    @property
    def has_subscribers(self) -> bool:
        return self._raw_publisher.has_subscribers or self._jpeg_publisher.has_subscribers

    def publish(self, render_image: Callable[[], np.ndarray], header: Any) -> None:
        """Render and publish the image if either topic has a subscriber."""
        if self.has_subscribers:
            image = render_image()
            self._raw_publisher.publish(lambda: to_image_message(image, header))
            self._jpeg_publisher.publish(lambda: to_jpeg_message(image, header))


def subscribe_on_demand(
    node: SalsNode,
    output: LazyPublisher | LazyImagePublisher,
    inputs: Sequence[tuple[type, str, Callable[[Any], None]]],
) -> None:
    """Subscribe to each (message type, topic, callback) of `inputs` only while `output` has a subscriber."""
    subscriptions: list[Any] = []

    def destroy_subscriptions() -> None:
        while subscriptions:
            node.destroy_subscription(subscriptions.pop())

    def update_subscriptions() -> None:
        if not output.has_subscribers:
            destroy_subscriptions()
        elif not subscriptions:
            subscriptions.extend(node.create_subscription(*arguments, 5) for arguments in inputs)

    node.active_resources.callback(destroy_subscriptions)
    node.add_timer(DEMAND_POLL_PERIOD_SECONDS, update_subscriptions)
