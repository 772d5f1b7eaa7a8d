"""The finder node: it suggests names for the unknowns, and tracks the regions that match a text."""

from collections.abc import Sequence
from typing import Any

from rclpy.time import Time
from std_msgs.msg import Header

from sals_ros import msg, srv
from sals_ros.core.errors import SalsError
from sals_ros.core.frame import Frame
from sals_ros.core.mask import Mask
from sals_ros.core.settings import FinderSettings
from sals_ros.open_vocabulary.finder import Finder, normalize_description
from sals_ros.open_vocabulary.suggestions import SuggestionQueue
from sals_ros.ros.client import send_request
from sals_ros.ros.conversions.messages import to_jpeg_message, to_mask_message
from sals_ros.ros.nodes.base import LATCHED_QOS, SalsNode
from sals_ros.ros.transport.tracker_frames import TrackerFrames

DEMAND_POLL_PERIOD_SECONDS = 0.5
PROMPT_DISCOVERY_TIMEOUT_SECONDS = 3.0
PROMPT_TIMEOUT_SECONDS = 20.0


class FinderNode(SalsNode):
    """It loads no model until a search, or until an unknown waits while `suggestions` has a subscriber."""

    NAME = "finder"
    SETTINGS = FinderSettings
    NICENESS = 10

    def configure(self) -> None:
        self.diagnostics.device = f"{self.settings.device} (no model loaded)"  # `Backend.select` can import torch
        self._finder = Finder(self.settings)

    def activate(self) -> None:
        self._queue = SuggestionQueue(self._finder)
        self._thumbnails: dict[int, bytes] = {}  # by unknown_id
        self._class_names: list[str] = []
        self._is_outdated = True
        self._last_error = ""
        self._suggestion_publisher = self.add_publisher(msg.SuggestionsArray, "suggestions", LATCHED_QOS)
        self._frames = TrackerFrames(self)
        self._prompt_client = self.create_client(srv.Prompt, "prompt")
        self.active_resources.callback(self.destroy_client, self._prompt_client)
        self.add_subscription(msg.UnknownArray, "unknowns", self._receive_unknowns, LATCHED_QOS)
        self.add_subscription(msg.KnownClassArray, "classes", self._receive_classes, LATCHED_QOS)
        self.add_timer(DEMAND_POLL_PERIOD_SECONDS, self._schedule_suggestions)
        self.add_service(srv.Find, "find", self._handle_find)

    def process_input(self, item: None) -> None:
        try:
            has_pending_thumbnails = self._queue.embed_next_thumbnail(self._thumbnails)
            suggestions = self._queue.list_suggestions(self._class_names)
        except SalsError as error:  # the model is optional, so its absence is no fault for the diagnostics
            if str(error) != self._last_error:
                self.get_logger().warning(f"no names are suggested: {error}")
            self._last_error = str(error)
            return
        entries = [msg.Suggestions(unknown_id=unknown_id, names=names) for unknown_id, names in suggestions.items()]
        self._suggestion_publisher.publish(msg.SuggestionsArray(suggestions=entries))
        if entries:
            self.diagnostics.device = str(self._finder.backend)
        if has_pending_thumbnails:
            self._is_outdated = True
            self._schedule_suggestions()

    def _receive_unknowns(self, message: Any) -> None:
        self._thumbnails = {entry.unknown_id: bytes(entry.thumbnail.data) for entry in message.unknowns}
        self._is_outdated = True

    def _receive_classes(self, message: Any) -> None:
        self._class_names = [entry.name for entry in message.classes]
        self._is_outdated = True

    def _schedule_suggestions(self) -> None:
        if self._is_outdated and self._suggestion_publisher.get_subscription_count():
            self._is_outdated = False
            self.worker.submit_input(None)

    def _handle_find(self, request: Any, response: Any) -> str:
        text = normalize_description(request.text)
        self.worker.run_job(self._finder.load_models)  # first, so that the frame does not age while they load
        self.diagnostics.device = str(self._finder.backend)
        frame = self._frames.wait_for_frame()
        masks = [match.mask for match in self.worker.run_job(lambda: self._finder.find(frame.image, text))]
        if not masks:
            raise SalsError(f"nothing in view matches '{text}'")
        track_ids = self._start_tracks(masks, frame)
        response.track_ids = track_ids
        return f"following {len(track_ids)} {'region' if len(track_ids) == 1 else 'regions'} for '{text}'"

    def _start_tracks(self, masks: Sequence[Mask], frame: Frame) -> list[int]:
        """Prompt the tracker with each of `masks` until it refuses one. Raise `SalsError` if that is the first."""
        track_ids: list[int] = []
        header = Header(stamp=Time(nanoseconds=frame.stamp).to_msg())
        image = to_jpeg_message(frame.image, header)  # on a busy host, a search outlasts the tracker's frame buffer
        for mask in masks:
            request = srv.Prompt.Request(stamp=header.stamp, mask=to_mask_message(mask), image=image)
            try:
                reply = send_request(
                    self._prompt_client, request, PROMPT_TIMEOUT_SECONDS, PROMPT_DISCOVERY_TIMEOUT_SECONDS
                )
            except SalsError:
                if track_ids:
                    break
                raise
            track_ids.append(reply.track_id)
        return list(dict.fromkeys(track_ids))


NODE = FinderNode
