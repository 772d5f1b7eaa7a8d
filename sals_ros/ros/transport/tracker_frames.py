"""The tracker's frames, on demand."""

import threading
from concurrent.futures import Future
from typing import Any

from sensor_msgs.msg import CompressedImage

from sals_ros.core.errors import SalsError
from sals_ros.core.frame import Frame
from sals_ros.io.message_decoding import decode_frame
from sals_ros.ros.nodes.base import SalsNode

FRAME_TIMEOUT_SECONDS = 10.0


class TrackerFrames:
    """Subscribes only while a caller waits, because the tracker encodes its frames only for subscribers."""

    def __init__(self, node: SalsNode) -> None:
        self._node = node
        self._lock = threading.Lock()
        self._subscription: Any = None
        self._next_message: Future[Any] = Future()
        node.active_resources.callback(self._unsubscribe)

    def wait_for_frame(self) -> Frame:
        """Return the next frame, whose stamp `prompt` accepts. It blocks, so call it off the executor."""
        with self._lock:
            if self._subscription is None:
                self._next_message = Future()
                self._subscription = self._node.create_subscription(CompressedImage, "frames", self._receive_frame, 1)
        try:
            return decode_frame(self._next_message.result(FRAME_TIMEOUT_SECONDS))
        except TimeoutError:
            raise SalsError(
                f"no frame arrived on {self._node.resolve_topic_name('frames')} within {FRAME_TIMEOUT_SECONDS:g} s; "
                "check that sam_track and the camera are running"
            ) from None

    def _receive_frame(self, message: Any) -> None:
        with self._lock:
            self._unsubscribe()  # here, because only the executor's thread can destroy it safely
            self._next_message.set_result(message)

    def _unsubscribe(self) -> None:
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
        self._subscription = None
