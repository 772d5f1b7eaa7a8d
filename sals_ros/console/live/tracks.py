"""The commands that use the tracker: selecting a region, and following or dropping objects."""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time

from sals_ros import msg
from sals_ros.console.live.history import UndoHistory
from sals_ros.console.live.services import NodeServices
from sals_ros.console.live.views import LiveViews
from sals_ros.console.operator import LABELS_VIEW, Command, Reply, UnavailableError, ViewImage
from sals_ros.core.errors import SalsError
from sals_ros.core.frame import encode_jpeg, get_shape
from sals_ros.core.mask import Mask
from sals_ros.core.objects import SeenObject, find_object_at
from sals_ros.core.outline import draw_highlight
from sals_ros.io.message_decoding import decode_image
from sals_ros.io.rle import encode_rle
from sals_ros.ros.client import GraphClient
from sals_ros.ros.conversions.messages import parse_mask, parse_object, to_compressed_message

OUTDATED_IMAGE_MESSAGE = "that image is out of date; select the object again"
GAZE_QUESTION = (
    "The robot follows whatever is under the cross, so it would pick this object again at once. "
    "Follow only the objects that you select?"
)


class TrackCommands:
    def __init__(self, client: GraphClient, services: NodeServices, views: LiveViews, history: UndoHistory) -> None:
        self._client = client
        self._services = services
        self._views = views
        self._history = history
        self._has_left_gaze_mode = False

    def can_follow_gaze(self) -> bool:
        """Return whether this console switched gaze mode off, and it is still off."""
        return self._has_left_gaze_mode and not self._get_newest_result().gaze

    def select_region(self, command: Command) -> Reply:
        """Select the displayed object that a pick names, or else what the tracker segments at the coordinates."""
        pixels = decode_frame_field(command)
        image = self._views.find_image_at(command.view, command.stamp)
        picked = find_picked_object(image, command) if image and command.action == "pick" else None
        if picked and picked.mask:
            return build_selection(pixels, picked.mask, picked.track_id, picked.label)
        if not command.coordinates:
            raise SalsError("that object is not in view")
        known_ids = {entry.track_id for entry in self._get_newest_result().objects}
        response = self._send_prompt(command)
        if (mask := parse_mask(response.mask)) is None:
            raise SalsError("nothing was found there; drag a box around the object")
        track_id = response.track_id
        if command.view == LABELS_VIEW and track_id not in known_ids:  # dense labels need no track
            self._services.call_service("drop_track", track_id=track_id)
            track_id = 0
        return build_selection(pixels, mask, track_id, find_label(image, mask, track_id) if image else None)

    def drop_track(self, command: Command) -> Reply:
        if self._is_gazed_at(command.track_id):
            if not command.is_confirmed:
                return Reply(GAZE_QUESTION, confirmation="Follow only what I select")
            apply = partial(self._leave_gaze_mode, command.track_id)
            self._history.run_tracker_action("stopped following the cross", apply, partial(self._set_mode, "gaze"))
            return Reply("the robot follows only the objects that you select")
        track_id = command.track_id

        def drop() -> None:
            self._services.call_service("drop_track", track_id=track_id)

        def restore() -> None:
            nonlocal track_id
            if not command.mask:
                raise SalsError(
                    "that object was out of view, so it cannot be followed again; select it when it returns"
                )
            track_id = self._services.call_service("prompt", **build_region_fields(command)).track_id

        self._history.run_tracker_action("stopped following an object", drop, restore)
        return Reply("stopped following the object")

    def follow_gaze(self) -> Reply:
        apply = partial(self._set_mode, "gaze")
        self._history.run_tracker_action("started following the cross", apply, partial(self._set_mode, "prompt"))
        return Reply("the robot follows whatever is under the cross")

    def _send_prompt(self, command: Command) -> Any:
        fields = build_frame_fields(command)
        fields["box" if len(command.coordinates) == 4 else "points"] = command.coordinates
        if command.track_id:
            try:
                return self._services.call_service("prompt", track_id=command.track_id, **fields)
            except UnavailableError:
                raise
            except SalsError:  # the track may have ended since it was selected
                pass
        return self._services.call_service("prompt", **fields)

    def _get_newest_result(self) -> Any:
        return self._client.objects[-1] if self._client.objects else msg.ObjectArray()

    def _is_gazed_at(self, track_id: int) -> bool:
        result = self._get_newest_result()
        objects = [parse_object(entry) for entry in result.objects if entry.track_id == track_id]
        return bool(result.gaze and find_object_at(objects, *result.gaze))

    def _leave_gaze_mode(self, track_id: int) -> None:
        self._set_mode("prompt")
        with suppress(SalsError):  # the mode change has dropped it, unless it was prompted
            self._services.call_service("drop_track", track_id=track_id)

    def _set_mode(self, mode: str) -> None:
        self._services.call_service("set_mode", mode=mode)
        self._has_left_gaze_mode = mode != "gaze"


def decode_frame_field(command: Command) -> np.ndarray:
    if not command.frame:
        raise SalsError(OUTDATED_IMAGE_MESSAGE)
    return decode_image(command.frame)


def build_frame_fields(command: Command) -> dict[str, Any]:
    """Return the request fields `stamp` and `image` for the displayed frame."""
    seconds, nanoseconds = divmod(command.stamp, 10**9)
    return {"stamp": Time(sec=seconds, nanosec=nanoseconds), "image": to_compressed_message(command.frame)}


def build_region_fields(command: Command) -> dict[str, Any]:
    """Return the request fields `stamp`, `image` and `mask` for the selection."""
    height, width = get_shape(decode_frame_field(command))
    return build_frame_fields(command) | {"mask": msg.Mask(height=height, width=width, counts=command.mask)}


def find_picked_object(image: ViewImage, command: Command) -> SeenObject | None:
    if len(command.coordinates) == 2:
        return find_object_at(image.objects, *command.coordinates)
    matches = (entry for entry in image.objects if entry.track_id == command.track_id and not command.coordinates)
    return next(matches, None)


def find_label(image: ViewImage, mask: Mask, track_id: int) -> str | None:
    """Return the class that `image` shows for most of `mask`, or for the track."""
    if (segmentation := image.segmentation) and segmentation.shape == mask.shape:
        return segmentation.names.get(int(np.bincount(segmentation.labels[mask.to_array()]).argmax()))
    return next((entry.label for entry in image.objects if entry.track_id == track_id), None)


def build_selection(pixels: np.ndarray, mask: Mask, track_id: int, label: str | None) -> Reply:
    message = f"selected '{label}'" if label else "selected the outlined region"
    return Reply(message, track_id, encode_rle(mask), label or "", encode_jpeg(draw_highlight(pixels, mask.to_array())))
