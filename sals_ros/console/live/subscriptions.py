"""Subscriptions that exist only while they are polled, because the nodes work only for subscribers."""

import itertools
import time
from collections import deque
from functools import partial
from typing import Any, NamedTuple

IDLE_TIMEOUT_SECONDS = 3.0
UPDATE_PERIOD_SECONDS = 0.25


class ReceivedMessage(NamedTuple):
    message: Any
    sequence_number: int
    arrival_time: float  # on the monotonic clock


class TopicRequest(NamedTuple):
    message_type: type
    qos: Any
    buffer_length: int
    poll_time: float


class PolledSubscriptions:
    """Any thread may poll. Subscriptions are created and destroyed on the executor's thread."""

    def __init__(self, node: Any) -> None:
        self._node = node
        self._sequence_numbers = itertools.count(time.time_ns() // 1000)  # also increases across restarts
        self._requests: dict[str, TopicRequest] = {}
        self._subscriptions: dict[str, Any] = {}
        self._buffers: dict[str, deque[ReceivedMessage]] = {}
        node.create_timer(UPDATE_PERIOD_SECONDS, self._update_subscriptions)

    def poll_messages(self, message_type: type, topic: str, qos: Any, buffer_length: int) -> list[ReceivedMessage]:
        """Return the last `buffer_length` messages of `topic`, the newest first."""
        self._requests[topic] = TopicRequest(message_type, qos, buffer_length, time.monotonic())
        return list(self._buffers.get(topic, ()))

    def poll_newest(self, message_type: type, topic: str, qos: Any = 1) -> ReceivedMessage | None:
        return next(iter(self.poll_messages(message_type, topic, qos, 1)), None)

    def _update_subscriptions(self) -> None:
        for topic, request in list(self._requests.items()):
            is_polled = time.monotonic() - request.poll_time < IDLE_TIMEOUT_SECONDS
            if is_polled and topic not in self._subscriptions:
                self._buffers[topic] = deque(maxlen=request.buffer_length)
                callback = partial(self._receive_message, self._buffers[topic])
                subscription = self._node.create_subscription(request.message_type, topic, callback, request.qos)
                self._subscriptions[topic] = subscription
            elif not is_polled and topic in self._subscriptions:
                self._node.destroy_subscription(self._subscriptions.pop(topic))
                del self._buffers[topic]

    def _receive_message(self, buffer: deque[ReceivedMessage], message: Any) -> None:
        buffer.appendleft(ReceivedMessage(message, next(self._sequence_numbers), time.monotonic()))
