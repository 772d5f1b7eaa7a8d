"""Kill the classifier at random times while it learns, and verify the store: python -m benchmarks.kills [KILLS]"""

import random
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from std_msgs.msg import Header

from benchmarks.robot import kill_node
from sals_ros import msg, srv
from sals_ros.core.frame import encode_jpeg
from sals_ros.recognition.storage.class_store import ClassStore
from sals_ros.recognition.storage.database import inspect_store
from sals_ros.ros.client import GraphClient, isolate_dds_domain, wait_until
from sals_ros.ros.conversions.messages import to_byte_array
from sals_ros.ros.graph import GraphOptions, describe_graph
from sals_ros.ros.supervisor import Supervisor
from sals_ros.runtime.calibration_images import sample_crops

DEFAULT_KILL_COUNT = 200
REQUESTS_PER_KILL = 20
STARTUP_TIMEOUT_SECONDS = 120


def request_labels(client: GraphClient, track_id: int, crop: np.ndarray, class_names: list[str]) -> dict[str, Any]:
    """Publish a track, then queue a label request per class, so that the classifier is never idle. Return futures."""
    publisher = client.node.create_publisher(msg.TrackArray, "tracks", 1)
    label_client = client.node.create_client(srv.Label, "label")
    track = msg.Track(track_id=track_id, crop=to_byte_array(encode_jpeg(crop)))
    message = msg.TrackArray(header=Header(stamp=client.node.get_clock().now().to_msg()), tracks=[track])
    deadline = time.monotonic() + STARTUP_TIMEOUT_SECONDS
    while not (client.objects and label_client.service_is_ready()):
        assert time.monotonic() < deadline, f"the classifier did not start within {STARTUP_TIMEOUT_SECONDS} s"
        publisher.publish(message)
        time.sleep(0.05)
    return {name: label_client.call_async(srv.Label.Request(name=name, track_id=track_id)) for name in class_names}


def verify_store(store_path: Path, acknowledged_names: set[str]) -> None:
    inspect_store(store_path)
    store = ClassStore(store_path)
    with closing(store.database):
        missing_names = acknowledged_names - {known_class.name for known_class in store.get_classes()}
        assert not missing_names, f"acknowledged classes are missing: {sorted(missing_names)}"
        for lesson_id in store.get_lessons():
            assert store.get_lesson(lesson_id).views, f"lesson_id={lesson_id} has no views"


def main(store_path: Path, kill_count: int) -> None:
    isolate_dds_domain()
    rng = random.Random(0)
    crops = sample_crops(50, 224)
    graph = describe_graph("/unused", {"store": str(store_path)}, GraphOptions(nodes="classifier"))
    acknowledged_names: set[str] = set()
    interrupted_transaction_count = 0
    for kill_index in range(kill_count):
        class_names = [f"class {kill_index * REQUESTS_PER_KILL + index}" for index in range(REQUESTS_PER_KILL)]
        with GraphClient() as client, Supervisor(graph) as supervisor:
            futures = request_labels(client, kill_index + 1, rng.choice(crops), class_names)
            wait_until(futures[class_names[0]].done, 60, "the first lesson")
            time.sleep(rng.uniform(0, 0.06))
            kill_node(supervisor, "classifier")
            interrupted_transaction_count += Path(f"{store_path}-journal").exists()
            time.sleep(0.1)  # for the responses in transit
            acknowledged_names |= {
                name for name, future in futures.items() if future.done() and future.result().success
            }
        verify_store(store_path, acknowledged_names)
    print(
        f"{kill_count} kills, {interrupted_transaction_count} of them inside a transaction; "
        f"{len(acknowledged_names)} lessons acknowledged, none lost"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        main(Path(temporary_directory, "classes.sqlite3"), int(sys.argv[1]) if sys.argv[1:] else DEFAULT_KILL_COUNT)
