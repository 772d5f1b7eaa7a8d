"""The tracking node: it subscribes to camera frames and publishes tracks."""

import os
import time
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Any

from sensor_msgs.msg import CompressedImage
from std_srvs.srv import Trigger

from sals_ros.core.crop import extract_masked_crop
from sals_ros.core.region import encode_region_image
from sals_ros.core.settings import TrackingSettings
from sals_ros.io.message_decoding import FrameDecoder, to_nanoseconds
from sals_ros.msg import Track, TrackArray
from sals_ros.recognition.crop_codec import encode_crop
from sals_ros.ros.conversions.messages import parse_prompt, to_byte_array, to_jpeg_message, to_mask_message
from sals_ros.ros.nodes.base import SalsNode
from sals_ros.ros.track_ids import generate_persistent_ids
from sals_ros.ros.transport.camera import CameraFeed, SerializedImage
from sals_ros.ros.transport.lazy_publishers import LazyPublisher
from sals_ros.runtime.backend import Backend
from sals_ros.srv import DropTrack, Prompt, SetGaze, SetMode
from sals_ros.tracking.factory import build_session
from sals_ros.tracking.session import Executors

NETWORK_NICENESS = 8  # added to the node's, so that SAM gets the CPU time that the other stages leave


class SamTrackNode(SalsNode):
    NAME = "sam_track"
    SETTINGS = TrackingSettings
    RECEIVES_RAW_IMAGES = True
    NICENESS = 4

    def configure(self) -> None:
        backend = Backend.select(self.settings)
        self.diagnostics.device = str(backend)
        self._min_interval_seconds = 1 / self.settings.tracking_rate if backend.device == "cpu" else 0
        executors = Executors(*(self._start_executor() for _ in Executors._fields))
        # The engines' own threads inherit the priority of the thread that loads them.
        arguments = self.settings, generate_persistent_ids(), None if self.settings.wait_for_networks else executors
        self._session = executors.tracker.submit(build_session, *arguments).result()

    def activate(self) -> None:
        session = self._session
        session.reset()
        self._decoder = FrameDecoder()
        self._track_publisher = self.add_publisher(TrackArray, "tracks")
        self._frame_publisher = LazyPublisher(self, CompressedImage, "frames", 5)
        self.add_service(Prompt, "prompt", self._handle_prompt)
        self._add_session_service(DropTrack, "drop_track", lambda request: session.drop(request.track_id), "dropped")
        self._add_session_service(Trigger, "reset", lambda _: session.reset(), "all tracks dropped")
        self._add_session_service(
            SetGaze, "set_gaze", lambda request: session.move_gaze(request.x, request.y), "gaze moved"
        )
        self._add_session_service(SetMode, "set_mode", lambda request: session.set_mode(request.mode), "mode set")
        CameraFeed(self, "image", self.submit_input)

    def process_input(self, item: SerializedImage) -> Any:
        self.worker.defer_source("", time.monotonic() + self._min_interval_seconds)
        message = item.deserialize()
        frame = self._decoder.decode(message)
        tracks = [
            Track(
                track_id=track_id,
                mask=to_mask_message(mask),
                crop=to_byte_array(encode_crop(extract_masked_crop(frame.image, mask), 95)),
            )
            if mask
            else Track(track_id=track_id, lost=True)
            for track_id, mask in self._session.step(frame).items()
        ]
        gaze = list(map(float, self._session.gaze_point or ()))
        height, width = frame.image.shape[:2]
        image = to_byte_array(encode_region_image(frame.image) if any(not track.lost for track in tracks) else b"")
        self._track_publisher.publish(
            TrackArray(header=message.header, height=height, width=width, tracks=tracks, gaze=gaze, image=image)
        )
        self._frame_publisher.publish(lambda: to_jpeg_message(frame.image, message.header))
        return message.header

    def _start_executor(self) -> Executor:
        executor = ThreadPoolExecutor(1, initializer=os.nice, initargs=(NETWORK_NICENESS,))
        return self.configured_resources.enter_context(executor)

    def _handle_prompt(self, request: Any, response: Any) -> str:
        displayed_frame = FrameDecoder().decode(request.image) if request.image.data else None
        frame = self._session.get_frame(to_nanoseconds(request.stamp) or None, displayed_frame)
        response.track_id, mask = self._session.prompt_frame(parse_prompt(request), frame, request.track_id or None)
        response.mask = to_mask_message(mask)
        return f"tracking as track {response.track_id}"

    def _add_session_service(
        self, service_type: type, name: str, update_session: Callable[[Any], None], success_message: str
    ) -> None:
        def handle_request(request: Any, _: Any) -> str:
            update_session(request)
            return success_message

        self.add_service(service_type, name, handle_request)


NODE = SamTrackNode
