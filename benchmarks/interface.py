"""Each topic and service, on typical and on large input: python -m benchmarks.interface [CASE...]"""

import statistics
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from nav_msgs.msg import OccupancyGrid
from sensor_msgs.msg import CompressedImage, Image, PointCloud2
from visualization_msgs.msg import MarkerArray

from benchmarks.inputs import UHD, VGA, Size, compute_object_boxes, fill_store, render_object_grid, write_drmn_model
from benchmarks.report import print_table
from benchmarks.robot import COLOR_TOPIC, DEPTH_TOPIC, MOUNTING_PARAMETERS, SimulatedCamera
from sals_ros import msg
from sals_ros.core.errors import SalsError
from sals_ros.core.settings import load_settings
from sals_ros.recognition.recogniser import Recogniser
from sals_ros.ros.client import GraphClient, isolate_dds_domain, wait_until
from sals_ros.ros.graph import GraphOptions, describe_graph
from sals_ros.ros.nodes.base import LATCHED_QOS
from sals_ros.ros.supervisor import Supervisor
from sals_ros.ros.transport.camera import SerializedImage
from sals_ros.segmentation.few_shot.segmenter import Segmenter

MEASUREMENT_SECONDS = 6  # per topic group
CALLS_PER_SERVICE = 3
# One group is subscribed at a time, always together with `objects`.
TOPIC_GROUPS = (
    {"tracks": msg.TrackArray},
    {"overlay/compressed": CompressedImage, "frames": CompressedImage},
    {"overlay": Image},
    {"objects_3d": msg.Object3DArray, "terrain": msg.Terrain, "markers": MarkerArray},
    {"segmentation/mask": Image, "ground/costmap": OccupancyGrid},
    {"mask": Image, "confidence": Image},
    {"points": PointCloud2},
    {"drmn/a/overlay": Image, "drmn/a/confidence": Image},
    {"drmn/a/points": PointCloud2},
)
LATCHED_TOPICS = {
    "classes": msg.KnownClassArray,
    "unknowns": msg.UnknownArray,
    "gaits": msg.Gaits,
    "drmn/a/classes": msg.KnownClassArray,
}


@dataclass(frozen=True)
class Case:
    size: Size = VGA
    class_count: int = 10
    object_count: int = 2
    sensor_names: str = "a"  # one letter each


class CaseResult(NamedTuple):
    """The table cells, by topic and by service."""

    topics: dict[str, str]
    services: dict[str, str]


CASES = {
    "Usual": Case(),
    "4K": Case(size=UHD),
    "100 classes": Case(class_count=100),
    "20 objects": Case(object_count=20),
    "Four sensors": Case(sensor_names="abcd"),
}


def format_topic_result(topic: str, latencies: list[float]) -> str:
    rate = f"{len(latencies) / MEASUREMENT_SECONDS:.1f} Hz"
    if not latencies or topic == "markers":  # a MarkerArray has no header
        return rate
    return f"{rate}, {1e3 * statistics.median(latencies):.0f} ms"


def measure_topics(client: GraphClient, message_types: dict[str, type]) -> dict[str, str]:
    """Return each topic's rate and median latency."""
    latencies = defaultdict(list)

    def record_latency(topic: str, data: bytes) -> None:
        latencies[topic].append(time.time() - SerializedImage(message_types[topic], data, 0).stamp / 1e9)

    subscriptions = [
        client.node.create_subscription(message_type, topic, partial(record_latency, topic), 2, raw=True)
        for topic, message_type in message_types.items()
    ]
    with suppress(SalsError):  # a silent topic is reported as 0 Hz
        wait_until(lambda: len(latencies) == len(message_types), 2 * MEASUREMENT_SECONDS, "each topic")
    latencies.clear()
    time.sleep(MEASUREMENT_SECONDS)
    for subscription in subscriptions:
        client.node.destroy_subscription(subscription)
    return {topic: format_topic_result(topic, latencies[topic]) for topic in message_types}


def measure_latched_topic(client: GraphClient, topic: str) -> str:
    """Return the time until a new subscription receives the latched message."""
    messages: list[Any] = []
    start_time = time.perf_counter()
    subscription = client.node.create_subscription(LATCHED_TOPICS[topic], topic, messages.append, LATCHED_QOS)
    wait_until(lambda: messages, 60, topic)
    seconds = time.perf_counter() - start_time
    client.node.destroy_subscription(subscription)
    return f"{1e3 * seconds:.0f} ms"


def format_service_result(durations_ms: list[float]) -> str:
    first, *later = durations_ms
    return f"{first:.0f}; {statistics.median(later):.0f}" if later else f"{first:.0f}"


def measure_services(client: GraphClient, prompt_box: list[float], track_id: int) -> dict[str, str]:
    """Return each service's first call time and the median of its later ones, in milliseconds."""
    durations_ms = defaultdict(list)

    def call_service(service: str, **fields: Any) -> Any:
        start_time = time.perf_counter()
        response = client.call_service(service, timeout=120, **fields)
        durations_ms[service].append(1e3 * (time.perf_counter() - start_time))
        return response

    for unknown in client.unknowns[:CALLS_PER_SERVICE]:
        call_service("dismiss", unknown_id=unknown.unknown_id)
    for _ in range(CALLS_PER_SERVICE):
        prompted_id = call_service("prompt", box=prompt_box).track_id
        call_service("drop_track", track_id=prompted_id)
        call_service("set_gaze", x=0.5, y=0.5)
        call_service("set_mode", mode="prompt")
        class_id = call_service("label", name="original", track_id=track_id).class_id
        call_service("thumbnail", class_id=class_id)
        call_service("rename", name="original", new_name="renamed")
        call_service("set_gait", name="renamed", gait="careful")
        archive = call_service("export_classes", names=["renamed"]).archive
        call_service("forget", name="renamed")
        call_service("import_classes", archive=archive)
        call_service("undo")
    call_service("reset")
    return {service: format_service_result(durations) for service, durations in durations_ms.items()}


def measure_case(case: Case, store_path: Path, model_path: Path) -> CaseResult:
    settings = load_settings(store=str(store_path))
    fill_store(Recogniser(settings), case.class_count)
    Segmenter(settings)  # fits the patch columns, which the node would otherwise do at its start
    sensors = ",".join(f"{name}={COLOR_TOPIC}" for name in case.sensor_names)
    options = GraphOptions(DEPTH_TOPIC, drmn_model=str(model_path), sensors=sensors)
    graph = describe_graph(COLOR_TOPIC, {"store": str(store_path), "mode": "prompt", **MOUNTING_PARAMETERS}, options)
    width, height = case.size
    depth_image = np.ones((640 * height // width, 640))
    boxes = np.array(compute_object_boxes(case.size)[: case.object_count], float).tolist()
    sensor_mask_topics = {f"drmn/{name}/mask": Image for name in case.sensor_names}
    with (
        GraphClient() as client,
        Supervisor(graph),
        SimulatedCamera(client, render_object_grid(case.size, 20), [depth_image], repeat_count=6),
    ):
        wait_until(lambda: client.objects and client.node_statuses.get("drmn", (0, None))[1], 300, "the nodes")
        track_ids = [client.call_service("prompt", box=box).track_id for box in boxes]
        topic_results: dict[str, str] = {}
        for group in (*TOPIC_GROUPS, sensor_mask_topics):
            # `objects` keeps its result from the first group.
            topic_results = measure_topics(client, {"objects": msg.ObjectArray, **group}) | topic_results
        topic_results |= {topic: measure_latched_topic(client, topic) for topic in LATCHED_TOPICS}
        client.call_service("drop_track", track_id=track_ids[-1])
        return CaseResult(topic_results, measure_services(client, boxes[-1], track_ids[0]))


def main(directory: Path, case_names: list[str]) -> None:
    isolate_dds_domain()
    model_path = directory / "model"
    write_drmn_model(model_path, list("abcd"))
    results = [
        measure_case(CASES[name], directory / f"classes{index}.sqlite3", model_path)
        for index, name in enumerate(case_names)
    ]
    topics = ["objects", *(topic for group in TOPIC_GROUPS for topic in group), "drmn/a/mask", *LATCHED_TOPICS]
    topic_rows = [(f"`{topic}`", *(result.topics[topic] for result in results)) for topic in topics]
    print_table(("Rate, age", *case_names), topic_rows)
    service_rows = [(f"`{name}`", *(result.services[name] for result in results)) for name in results[0].services]
    print_table(("First call; later (ms)", *case_names), service_rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        main(Path(temporary_directory), sys.argv[1:] or list(CASES))
