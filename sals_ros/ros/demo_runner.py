"""Playing the demo's walk through the real nodes, with a scripted operator."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from rclpy.time import Time
from sensor_msgs.msg import CompressedImage

from sals_ros.core.mask import Mask
from sals_ros.demo.messages import COLOR_TOPIC
from sals_ros.demo.scene import FRAME_RATE, LAP_FRAME_COUNT, SURFACES, TRUTH_TOPIC
from sals_ros.io.bags.reader import Bag
from sals_ros.io.message_decoding import decode_frame, decode_pixels, to_nanoseconds
from sals_ros.msg import Object
from sals_ros.ros.client import GraphClient, isolate_dds_domain, wait_until
from sals_ros.ros.conversions.messages import parse_mask, to_compressed_message
from sals_ros.ros.graph import GraphOptions, describe_graph
from sals_ros.ros.supervisor import Supervisor
from sals_ros.visualization.video import VideoWriter

NODES = "sam_track,classifier,overlay"
FRAME_STRIDE = 3  # on two cores, the tracker processes about every third frame of the walk at its real speed
OPERATOR_DELAY_FRAMES = FRAME_RATE
FRAGMENT_DELAY_FRAMES = 2 * FRAME_RATE  # a lesson from a fragment leaves most of its surface's pixels unknown
MIN_SURFACE_FRACTION = 0.95  # of a mask that the operator labels
TIMEOUT_SECONDS = 120
RETRY_SECONDS = 3


class DemoRunner:
    """Waits for each frame's result, so a slow or busy machine takes longer but gets the same results."""

    def __init__(self, directory: Path, parameters: dict[str, object], report: Callable[[str], None]) -> None:
        self._directory = directory
        self._parameters = parameters
        self._report = report
        self.second_lap_outcomes = {surface: Counter[str]() for surface in SURFACES}  # right, unknown, wrong
        self._unknown_surface = ""
        self._unknown_start_index = 0

    def play_walk(self, console: bool = False) -> Iterator[int]:
        """Yield each frame index."""
        isolate_dds_domain()
        parameters = {**self._parameters, "wait_for_networks": True}
        graph = describe_graph(COLOR_TOPIC, parameters, GraphOptions(console=console, nodes=NODES))
        with (
            Supervisor(graph) as supervisor,
            closing(VideoWriter(self._directory / "overlay.mp4")) as video,
            GraphClient() as client,
        ):

            def record_overlay(message: Any) -> None:
                frame = decode_frame(message)
                video.write(frame.stamp, frame.image)

            def is_connected() -> bool:
                supervisor.respawn_exited_nodes()
                has_subscribers = camera.get_subscription_count() and client.node.count_subscribers("/sals/frames")
                return client.are_services_ready() and has_subscribers

            camera = client.node.create_publisher(CompressedImage, COLOR_TOPIC, 1)
            client.node.create_subscription(CompressedImage, "overlay/compressed", record_overlay, 10)
            wait_until(is_connected, TIMEOUT_SECONDS, "the nodes to start")
            bag = Bag(self._directory / "walk")
            warm_up_graph(client, camera, next(bag.read_messages(COLOR_TOPIC))[1])
            messages = zip(bag.read_messages(COLOR_TOPIC), bag.read_messages(TRUTH_TOPIC), strict=True)
            for index, ((_, image_message), (_, truth_message)) in islice(enumerate(messages), 0, None, FRAME_STRIDE):
                next_frame_time = time.monotonic() + FRAME_STRIDE / FRAME_RATE
                result = publish_and_wait(client, camera, convert_bag_image(image_message))
                self._handle_result(client, index, result, decode_pixels(truth_message)[0])
                time.sleep(max(0.0, next_frame_time - time.monotonic()))
                yield index

    def _handle_result(self, client: GraphClient, index: int, result: Any, truth: np.ndarray) -> None:
        """Label on the first lap and score on the second, both by the majority surface under the mask."""
        seen = result.objects[0] if result.objects else Object()
        mask = parse_mask(seen.mask)
        pixel_counts = np.bincount(truth[mask.to_array()] if mask else truth.ravel())
        surface = SURFACES[pixel_counts.argmax()]
        if index >= LAP_FRAME_COUNT:
            outcome = "unknown" if seen.state != Object.KNOWN else "right" if seen.label == surface else "wrong"
            self.second_lap_outcomes[surface][outcome] += 1
        elif seen.state != Object.UNKNOWN or surface != self._unknown_surface:
            self._unknown_surface = surface
            self._unknown_start_index = index
        elif mask and should_label(mask, pixel_counts, index - self._unknown_start_index):
            start = time.perf_counter()
            client.call_service("label", name=surface, track_id=seen.track_id, stamp=result.header.stamp)
            seconds = time.perf_counter() - start
            self._unknown_start_index = index
            self._report(f"{index / FRAME_RATE:4.1f} s  unknown ground; told '{surface}'; learned in {seconds:.2f} s")


def should_label(mask: Mask, pixel_counts: np.ndarray, unknown_frame_count: int) -> bool:
    """The operator labels a mask of one surface only, and waits longer if it is a fragment of that surface."""
    is_single_surface = bool(pixel_counts.max() >= MIN_SURFACE_FRACTION * pixel_counts.sum())
    delay = OPERATOR_DELAY_FRAMES if mask.is_surface else FRAGMENT_DELAY_FRAMES
    return is_single_surface and unknown_frame_count >= delay


def warm_up_graph(client: GraphClient, camera: Any, recorded: Any) -> None:
    """Repeat a frame until DDS has matched every pair of nodes, then drop its tracks."""
    retry_time = 0.0

    def has_result() -> bool:
        nonlocal retry_time
        if time.monotonic() > retry_time:
            camera.publish(convert_bag_image(recorded, offset_ms=-2))
            retry_time = time.monotonic() + RETRY_SECONDS
        return bool(client.objects)

    wait_until(has_result, TIMEOUT_SECONDS, "a result from the nodes")
    publish_and_wait(client, camera, convert_bag_image(recorded, offset_ms=-1))  # flushes queued repetitions
    client.call_service("reset")


def publish_and_wait(client: GraphClient, camera: Any, message: Any) -> Any:
    """Publish `message` once, since a repetition would advance the tracker. Return the `ObjectArray` of its stamp."""
    camera.publish(message)
    wait_until(lambda: client.objects[-1].header.stamp == message.header.stamp, TIMEOUT_SECONDS, "a frame's result")
    return client.objects[-1]


def convert_bag_image(recorded: Any, offset_ms: int = 0) -> Any:
    """Convert the bag message `recorded`, adding `offset_ms` to its stamp."""
    message = to_compressed_message(recorded.data.tobytes())
    message.header.frame_id = recorded.header.frame_id
    message.header.stamp = Time(nanoseconds=to_nanoseconds(recorded.header.stamp) + offset_ms * 10**6).to_msg()
    return message
