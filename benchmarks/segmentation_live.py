"""From a name to its pixels on /sals/segmentation/mask: python -m benchmarks.segmentation_live

All default nodes run with a rendered 640x480 RGB-D camera at 15 Hz, and another class is known already.
"""

import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from sensor_msgs.msg import Image

from benchmarks.report import print_table
from benchmarks.robot import COLOR_TOPIC, DEPTH_TOPIC
from benchmarks.terrain_live import ODOMETRY_TOPIC, RIG, RenderedRobot, render_messages, teach_floor
from sals_ros.demo.world import Patch
from sals_ros.ros.client import GraphClient, isolate_dds_domain, wait_until
from sals_ros.ros.graph import GraphOptions, describe_graph
from sals_ros.ros.supervisor import Supervisor

TRIAL_COUNT = 7
TIMEOUT_SECONDS = 90
MIN_AREA_FRACTION = 0.1
GRASS = Patch((0.7, 1.6), (-0.5, 0.5), "grass")  # under the gaze point


class MaskMonitor:
    def __init__(self, client: GraphClient) -> None:
        self.masks: list[tuple[float, np.ndarray]] = []  # arrival time and the area fraction of each mask id
        client.node.create_subscription(Image, "segmentation/mask", self._on_mask, 5)

    def _on_mask(self, mask: Image) -> None:
        samples = np.frombuffer(mask.data, np.uint8)[::7]
        self.masks.append((time.monotonic(), np.bincount(samples, minlength=256) / len(samples)))

    def wait_for_class(self, class_id: int) -> float:
        """Return the arrival time of the first mask that shows `class_id`."""

        def find_arrival_time() -> float | None:
            return next((arrival for arrival, areas in self.masks if areas[class_id] > MIN_AREA_FRACTION), None)

        return wait_until(find_arrival_time, TIMEOUT_SECONDS, "the class in the mask")


def measure_lessons(client: GraphClient) -> list[tuple[str, str, str]]:
    monitor = MaskMonitor(client)

    def select_track() -> dict[str, Any]:
        return {"track_id": client.objects[-1].objects[0].track_id}

    def select_unknown() -> dict[str, Any]:
        return {"unknown_id": client.unknowns[0].unknown_id}

    rows = []
    for title, select_target in (("A track", select_track), ("An unknown", select_unknown)):
        durations = []
        for _ in range(TRIAL_COUNT):
            wait_until(lambda: monitor.masks and client.objects and client.unknowns, TIMEOUT_SECONDS, "an unknown")
            time.sleep(2)
            start_time = time.monotonic()
            response = client.call_service("label", name="grass", **select_target())
            durations.append(monitor.wait_for_class(response.class_id) - start_time)
            client.call_service("undo")
        rows.append((title, f"{statistics.median(durations):.2f}", f"{max(durations):.2f}"))
    return rows


def main(store: Path) -> None:
    teach_floor(store)
    frames = render_messages((GRASS,), 3)
    isolate_dds_domain()
    parameters = {"store": str(store), "camera_height": RIG.height, "camera_pitch": RIG.pitch}
    graph = describe_graph(COLOR_TOPIC, parameters, GraphOptions(DEPTH_TOPIC, odom_topic=ODOMETRY_TOPIC))
    with GraphClient() as client, Supervisor(graph), ThreadPoolExecutor(1) as executor:
        robot = RenderedRobot(client)
        rows = executor.submit(measure_lessons, client)
        robot.play(frames, lambda _: rows.done())
    print_table(("From a name to its pixels (s)", "Median", "Worst"), rows.result())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        main(Path(temporary_directory, "classes.sqlite3"))
