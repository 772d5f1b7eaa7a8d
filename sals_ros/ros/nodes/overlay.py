"""The node that draws objects over their frames. It subscribes only while the overlay has subscribers."""

from collections import deque
from typing import Any

from geometry_msgs.msg import Point
from sensor_msgs.msg import CompressedImage

from sals_ros.core.errors import SalsError
from sals_ros.core.settings import LocatorSettings, SettingsGroup
from sals_ros.io.message_decoding import decode_frame
from sals_ros.mapping.traversability import TerrainTable, TraversabilityPolicy
from sals_ros.msg import KnownClassArray, ObjectArray
from sals_ros.ros.conversions.messages import parse_object
from sals_ros.ros.nodes.base import LATCHED_QOS, SalsNode
from sals_ros.ros.transport.lazy_publishers import LazyImagePublisher, subscribe_on_demand
from sals_ros.srv import Prompt
from sals_ros.visualization.overlay import draw_overlay, get_class_gaits

MAX_UNMATCHED_COUNT = 30  # of frames, and of object lists


class OverlaySettings(SettingsGroup):
    terrains: str = LocatorSettings.model_fields["terrains"]  # type: ignore[assignment]


class OverlayNode(SalsNode):
    NAME = "overlay"
    SETTINGS = OverlaySettings

    def configure(self) -> None:
        try:
            self._terrain_table = TerrainTable.read(self.settings.terrains)
        except SalsError as error:  # the file may exist only on the locator's host
            self._terrain_table = TerrainTable({}, {})
            self.get_logger().warning(f"the overlay shows no gaits: {error}")

    def activate(self) -> None:
        self._policy = TraversabilityPolicy(self._terrain_table)
        self._class_ids: list[int] = []
        self._publisher = LazyImagePublisher(self, "overlay")
        self._frames: deque[Any] = deque(maxlen=MAX_UNMATCHED_COUNT)
        self._results: deque[Any] = deque(maxlen=MAX_UNMATCHED_COUNT)
        self._is_store_empty = False
        self._matched_frame: Any = None
        self._matched_result: Any = None
        self._drawn_header: Any = None  # may be older than `_matched_frame`
        self.add_subscription(KnownClassArray, "classes", self._update_classes, LATCHED_QOS)
        self.add_subscription(KnownClassArray, "merged_classes", self._update_merged_classes, LATCHED_QOS)
        inputs: list[Any] = [
            (CompressedImage, "frames", lambda frame: self._match_message(self._frames, frame)),
            (ObjectArray, "objects", lambda result: self._match_message(self._results, result)),
            (ObjectArray, "revised_objects", self._redraw_frame),
        ]
        subscribe_on_demand(self, self._publisher, inputs)
        self._prompt_client = self.create_client(Prompt, "prompt")
        self.active_resources.callback(self.destroy_client, self._prompt_client)
        for topic in ("overlay", "overlay/compressed"):
            self.add_subscription(Point, f"{topic}_mouse_left", self._handle_click, 5)  # published by rqt_image_view

    def process_input(self, item: tuple[Any, Any]) -> Any:
        frame, result = item
        note = ""
        if self._is_store_empty and result.objects:
            note = "No classes yet: click an object in the console, and type its name"
        elif self._is_store_empty:
            note = "No classes yet: aim the camera at something, or click on it"
        objects = list(map(parse_object, result.objects))
        gaits = get_class_gaits(self._policy, self._class_ids)
        self._publisher.publish(
            lambda: draw_overlay(decode_frame(frame).image, objects, tuple(result.gaze), note, gaits), result.header
        )
        self._drawn_header = result.header
        return result.header

    def _update_classes(self, message: Any) -> None:
        self._is_store_empty = not message.classes
        self._policy.set_classes((entry.class_id, entry.name, entry.gait) for entry in message.classes)
        self._class_ids = [entry.class_id for entry in message.classes]
        if self._matched_frame:  # a new gait changes the style, but not the result
            self.submit_input((self._matched_frame, self._matched_result))

    def _update_merged_classes(self, message: Any) -> None:
        self._policy.set_merged_classes((entry.class_id, entry.name) for entry in message.classes)

    def _match_message(self, queue: deque[Any], message: Any) -> None:
        queue.append(message)
        frames = [frame for frame in self._frames if frame.header == message.header]
        results = [result for result in self._results if result.header == message.header]
        if frames and results:
            self._frames.remove(frames[-1])
            self._results.remove(results[-1])
            self._submit_frame(frames[-1], results[-1])

    def _redraw_frame(self, result: Any) -> None:
        if self._matched_frame and self._matched_frame.header == result.header:
            self._submit_frame(self._matched_frame, result)

    def _submit_frame(self, frame: Any, result: Any) -> None:
        self._matched_frame = frame
        self._matched_result = result
        self.submit_input((frame, result))

    def _handle_click(self, point: Point) -> None:
        def log_refusal(future: Any) -> None:
            if (response := future.result()) and not response.success:
                self.get_logger().warning(f"the click was refused: {response.message}")

        if self._drawn_header and self._prompt_client.service_is_ready():
            request = Prompt.Request(points=[point.x, point.y], stamp=self._drawn_header.stamp)
            self._prompt_client.call_async(request).add_done_callback(log_refusal)


NODE = OverlayNode
