"""All default nodes under a best-effort raw camera at 15 Hz: python -m benchmarks.live [overload]"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from benchmarks.clips import load_davis_clips
from benchmarks.inputs import write_drmn_model
from benchmarks.report import print_table
from benchmarks.robot import (
    COLOR_TOPIC,
    DEPTH_TOPIC,
    INFO_TOPIC,
    MOUNTING_PARAMETERS,
    SimulatedCamera,
    read_memory_megabytes,
)
from sals_ros.core.settings import load_settings
from sals_ros.evaluation.benchmark.clips import Clip, render_clip
from sals_ros.evaluation.benchmark.streaming import CAMERA_RATE_HZ, StreamResult, StreamScore, score_stream
from sals_ros.evaluation.benchmark.timing import measure_seconds
from sals_ros.io.message_decoding import to_nanoseconds
from sals_ros.msg import KnownClassArray, ObjectArray
from sals_ros.recognition.recogniser import Recogniser
from sals_ros.ros.client import GraphClient, isolate_dds_domain, wait_until
from sals_ros.ros.conversions.messages import parse_mask, to_image_message, to_mask_message
from sals_ros.ros.graph import GraphOptions, describe_graph
from sals_ros.ros.nodes.base import LATCHED_QOS
from sals_ros.ros.supervisor import Supervisor

CAMERA_TOPIC = "/camera"
HOLD_SECONDS = 1.5  # of the first frame, before the prompts and after them
ENCODING_SECONDS = 0.5  # added for each prompt
LOADING_SECONDS = 10
REPEAT_COUNT = 2
REQUEST_COUNT = 7


class ClipPlayer:
    def __init__(self, client: GraphClient) -> None:
        self._client = client
        self._publisher = client.node.create_publisher(Image, CAMERA_TOPIC, qos_profile_sensor_data)
        self._received: list[tuple[float, Any]] = []
        client.node.create_subscription(ObjectArray, "objects", self._receive_objects, 10)

    def publish_images(self, images: Sequence[np.ndarray]) -> float:
        """Publish at `CAMERA_RATE_HZ`, and return the time of the first image."""
        start_time = (time.time() * CAMERA_RATE_HZ // 1 + 1) / CAMERA_RATE_HZ
        for index, image in enumerate(images):
            message = to_image_message(image, Header(frame_id="camera"))
            capture_time = start_time + index / CAMERA_RATE_HZ
            message.header.stamp.sec, message.header.stamp.nanosec = divmod(round(capture_time * 1e9), 10**9)
            time.sleep(max(capture_time - time.time(), 0))
            self._publisher.publish(message)
        return start_time

    def hold_image(self, image: np.ndarray, seconds: float) -> None:
        self.publish_images([image] * round(seconds * CAMERA_RATE_HZ))

    def wait_for_nodes(self, image: np.ndarray) -> float:
        """Publish `image` until every node has loaded. Return the seconds until the first result."""
        start_time = time.perf_counter()
        wait_until(lambda: self.hold_image(image, 0.2) or self._client.objects, 300, "a result")
        seconds = time.perf_counter() - start_time
        self.hold_image(image, LOADING_SECONDS)
        return seconds

    def play_clip(self, clip: Clip) -> StreamScore:
        self._client.call_service("reset")
        self.hold_image(clip.images[0], HOLD_SECONDS)
        object_ids = {
            self._client.call_service("prompt", mask=to_mask_message(clip.get_mask(0, object_id))).track_id: object_id
            for object_id in clip.object_ids
        }
        self.hold_image(clip.images[0], HOLD_SECONDS + ENCODING_SECONDS * len(object_ids))
        self._received.clear()
        start_time = self.publish_images(clip.images)
        time.sleep(1)  # for the last results
        results = [
            StreamResult(
                to_nanoseconds(message.header.stamp) / 1e9,
                receive_time,
                {object_ids[entry.track_id]: parse_mask(entry.mask) for entry in message.objects},
            )
            for receive_time, message in self._received
        ]
        return score_stream(clip, start_time, results)

    def _receive_objects(self, message: Any) -> None:
        self._received.append((time.time(), message))


def format_score(name: str, scores: Sequence[StreamScore]) -> tuple[str, ...]:
    rate_hz, age_seconds, jaccard = np.mean(scores, 0)
    return name, f"{rate_hz:.1f}", f"{age_seconds * 1e3:.0f}", f"{jaccard:.3f}"


def measure_streams(player: ClipPlayer, clips: Sequence[Clip], rendered_clip: Clip | None = None) -> None:
    scores = {clip.name: [player.play_clip(clip) for _ in range(REPEAT_COUNT)] for clip in clips}
    scores["Mean"] = [score for clip_scores in scores.values() for score in clip_scores]
    if rendered_clip:
        scores[rendered_clip.name] = [player.play_clip(rendered_clip)]
    header = ("Clip", "Rate (Hz)", "Age, 95th percentile (ms)", "Streaming J")
    print_table(header, [format_score(*item) for item in scores.items()])


def measure_requests(client: GraphClient, player: ClipPlayer, clip: Clip) -> None:
    """Time each request while `clip` plays back and forth, with one object tracked."""
    box = clip.get_mask(0).box

    def rename_class(index: int) -> None:
        client.call_service("rename", name=client.classes[0].name, new_name=f"class {index}")
        wait_until(lambda: client.classes[0].name == f"class {index}", 10, "the new name")

    def subscribe_to_classes(_: int) -> None:
        messages: list[Any] = []
        subscription = client.node.create_subscription(KnownClassArray, "classes", messages.append, LATCHED_QOS)
        wait_until(lambda: messages, 10, "the classes")
        client.node.destroy_subscription(subscription)

    requests: dict[str, Callable[[int], object]] = {
        "`prompt`, a box": lambda _: client.call_service("prompt", box=list(map(float, box))),
        "`prompt`, a point": lambda _: client.call_service("prompt", points=list(box.center)),
        "`set_gaze`": lambda _: client.call_service("set_gaze", x=0.5, y=0.5),
        "`thumbnail`": lambda _: client.call_service("thumbnail", class_id=client.classes[0].class_id),
        "A new subscriber gets `classes`": subscribe_to_classes,
        "`rename`, until `classes` shows it": rename_class,
    }
    durations: dict[str, list[float]] = {name: [] for name in requests}
    with ThreadPoolExecutor(1) as camera:
        for index in range(REQUEST_COUNT):
            client.call_service("reset")
            playback = camera.submit(player.publish_images, clip.images + clip.images[::-1])
            for name, request in requests.items():
                time.sleep(0.4)
                durations[name].append(1e3 * measure_seconds(partial(request, index)))
            playback.result()
    rows = [(name, round(statistics.median(values)), round(max(values))) for name, values in durations.items()]
    print_table(("Request", "Median (ms)", "Worst (ms)"), rows)


def measure_overload(directory: Path, clips: Sequence[Clip], parameters: dict[str, object]) -> None:
    """Stream the clips while a second camera sends 30 Hz depth to the locator and colour to a DRMN."""
    write_drmn_model(directory / "model", ["a"])
    options = GraphOptions(
        DEPTH_TOPIC, camera_info_topic=INFO_TOPIC, drmn_model=str(directory / "model"), sensors=f"a={COLOR_TOPIC}"
    )
    image = clips[0].images[0]
    with (
        GraphClient() as client,
        Supervisor(describe_graph(CAMERA_TOPIC, parameters | MOUNTING_PARAMETERS, options)),
        SimulatedCamera(client, [image], [np.ones(image.shape[:2])]),
    ):
        player = ClipPlayer(client)
        player.wait_for_nodes(image)
        drmn_masks: list[bytes] = []
        client.node.create_subscription(Image, "drmn/a/mask", drmn_masks.append, 2, raw=True)
        seconds = measure_seconds(lambda: measure_streams(player, clips))
        print(f"DRMN: {len(drmn_masks) / seconds:.1f} Hz")


def main(directory: Path) -> None:
    clips = list(load_davis_clips())
    store = str(directory / "classes.sqlite3")
    Recogniser(load_settings(store=store)).teach_regions("swan", [(clips[0].images[0], clips[0].get_mask(0))])
    isolate_dds_domain()
    parameters: dict[str, object] = {"store": store, "mode": "prompt"}
    if sys.argv[1:] == ["overload"]:
        measure_overload(directory, clips, parameters)
        return
    with GraphClient() as client, Supervisor(describe_graph(CAMERA_TOPIC, parameters)) as supervisor:
        player = ClipPlayer(client)
        print(f"From the start to the first result: {player.wait_for_nodes(clips[0].images[0]):.1f} s\n")
        measure_streams(player, clips, render_clip(20, 90))
        measure_requests(client, player, clips[0])
        megabytes = sum(read_memory_megabytes(process.pid, "VmHWM") for process in supervisor.processes.values())
        print(f"Peak memory of all nodes: {megabytes:.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        main(Path(temporary_directory))
