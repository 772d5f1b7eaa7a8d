"""All nodes with a 30 Hz camera, lessons and prompts; then recovery from a kill of each node.

python -m benchmarks.soak [MINUTES]
"""

import random
import sys
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sensor_msgs.msg import Image

from benchmarks.console_client import CONSOLE_PORT, is_console_serving_images, poll_console
from benchmarks.inputs import write_drmn_model
from benchmarks.report import print_table
from benchmarks.robot import (
    COLOR_TOPIC,
    DEPTH_TOPIC,
    MOUNTING_PARAMETERS,
    SimulatedCamera,
    kill_node,
    read_memory_megabytes,
)
from sals_ros import msg
from sals_ros.core.errors import SalsError
from sals_ros.demo.scene import LAP_FRAME_COUNT, render_frame
from sals_ros.io.message_decoding import to_nanoseconds
from sals_ros.ros.client import GraphClient, isolate_dds_domain, wait_until
from sals_ros.ros.graph import GraphOptions, describe_graph
from sals_ros.ros.supervisor import Supervisor

DEFAULT_MINUTES = 30
PERIOD_COUNT = 6
LESSON_INTERVAL_SECONDS = 8.0
OUTPUT_TOPICS = {"objects": msg.ObjectArray, "terrain": msg.Terrain, "drmn/colour/mask": Image}


class OutputMonitor:
    """Records the latency of `objects`, and the newest stamp on each of `OUTPUT_TOPICS`."""

    def __init__(self, client: GraphClient, supervisor: Supervisor) -> None:
        self._supervisor = supervisor
        self._newest_stamps = dict.fromkeys(OUTPUT_TOPICS, 0.0)  # seconds
        self.latencies: list[float] = []
        for topic, message_type in OUTPUT_TOPICS.items():
            client.node.create_subscription(message_type, topic, partial(self._record_message, topic), 5)

    def wait_for_outputs(self, min_stamp: float, timeout: float, description: str) -> None:
        """Respawn exited nodes until each topic has a stamp after `min_stamp` and the console serves images."""

        def check_outputs() -> bool:
            self._supervisor.respawn_exited_nodes()
            return min(self._newest_stamps.values()) > min_stamp and is_console_serving_images()

        wait_until(check_outputs, timeout, description)

    def _record_message(self, topic: str, message: Any) -> None:
        stamp = to_nanoseconds(message.header.stamp) / 1e9
        self._newest_stamps[topic] = stamp
        if topic == "objects":
            self.latencies.append(time.time() - stamp)


def teach_random_box(client: GraphClient, rng: random.Random) -> bool:
    """Prompt a random box, label its track and drop it. Return whether both requests succeeded."""
    x = rng.uniform(0, 540)
    y = rng.uniform(0, 380)
    with suppress(SalsError):  # the mask is empty, or the object has left the view
        track_id = client.call_service("prompt", box=[x, y, x + 100, y + 100]).track_id
        try:
            return client.call_service("label", name=f"class {rng.randrange(50)}", track_id=track_id).success
        finally:
            client.call_service("drop_track", track_id=track_id)
    return False


def measure_steady_state(client: GraphClient, supervisor: Supervisor, monitor: OutputMonitor, minutes: float) -> None:
    rng = random.Random(0)
    rows = []
    for period in range(1, PERIOD_COUNT + 1):
        monitor.latencies.clear()
        deadline = time.monotonic() + 60 * minutes / PERIOD_COUNT
        lesson_count = 0
        while time.monotonic() < deadline:
            lesson_count += teach_random_box(client, rng)
            poll_console(LESSON_INTERVAL_SECONDS)
        for name, process in supervisor.processes.items():
            assert process.poll() is None, f"node '{name}' exited with status {process.returncode}"
        megabytes = [round(read_memory_megabytes(process.pid)) for process in supervisor.processes.values()]
        percentiles_ms = [round(1e3 * latency) for latency in np.percentile(monitor.latencies, [50, 95])]
        elapsed_minutes = minutes * period / PERIOD_COUNT
        rows.append((f"{elapsed_minutes:g}", lesson_count, len(monitor.latencies), *percentiles_ms, *megabytes))
        print(*rows[-1], file=sys.stderr)
    memory_columns = [f"{name} (MB)" for name in supervisor.processes]
    print_table(("Minute", "Lessons", "Results", "Median age (ms)", "95th percentile", *memory_columns), rows)


def measure_recovery(supervisor: Supervisor, monitor: OutputMonitor) -> None:
    rows = []
    for name in list(supervisor.processes):
        kill_node(supervisor, name)
        kill_time = time.time()
        monitor.wait_for_outputs(kill_time + 1, 120, f"the graph to recover from the kill of {name}")
        rows.append((name, time.time() - kill_time))
    print_table(("Killed", "Seconds until every output resumes"), rows)


def main(directory: Path, minutes: float) -> None:
    model_path = directory / "model"
    write_drmn_model(model_path, ["colour"])
    options = GraphOptions(DEPTH_TOPIC, drmn_model=str(model_path), sensors=f"colour={COLOR_TOPIC}", console=True)
    parameters = {"store": str(directory / "store"), "console_port": CONSOLE_PORT, **MOUNTING_PARAMETERS}
    graph = describe_graph(COLOR_TOPIC, parameters, options)
    frames = [render_frame(index) for index in range(LAP_FRAME_COUNT)]
    images = [frame.image for frame in frames]
    depth_images = [frame.depth for frame in frames]
    isolate_dds_domain()
    with (
        GraphClient() as client,
        Supervisor(graph) as supervisor,
        SimulatedCamera(client, images, depth_images, repeat_count=3),
    ):
        monitor = OutputMonitor(client, supervisor)
        monitor.wait_for_outputs(0, 300, "every output")
        measure_steady_state(client, supervisor, monitor, minutes)
        measure_recovery(supervisor, monitor)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        main(Path(temporary_directory), float(sys.argv[1]) if sys.argv[1:] else DEFAULT_MINUTES)
