"""The state of the nodes and of the terrain, as text for the operator."""

import re
import time
from typing import Any

from sals_ros.console.live.subscriptions import ReceivedMessage
from sals_ros.console.operator import TerrainStatus
from sals_ros.ros.client import GraphClient

DIAGNOSTICS_TIMEOUT_SECONDS = 4.0  # a node without diagnostics for this long is reported as not running
TERRAIN_TIMEOUT_SECONDS = 0.5  # the locator publishes every 0.1 s
REQUIRED_NODES = ("sam_track", "classifier", "overlay")
NODE_TITLES = {
    "sam_track": "The tracker",
    "classifier": "The classifier",
    "segmenter": "Dense labelling",
    "finder": "Text search",
    "overlay": "The overlay",
    "locator": "Terrain mapping",
    "drmn": "Sensor labelling",
    "console": "The web console",
    "relay": "The camera relay",
}
# The nodes' warnings that name topics or middleware variables. `sals doctor` and the log keep those details.
WARNING_TEXTS = {
    r"lost in transport": "Camera frames are lost on their way to the robot's software. `sals doctor` gives the fix.",
    r"no frames arrive on|nothing publishes images|found no colour camera": (
        "No images arrive from a camera. Check its cable and driver, or run `sals doctor`."
    ),
}


class NodeMonitor:
    def __init__(self, client: GraphClient) -> None:
        self._client = client
        self._start_time = time.monotonic()

    def get_status(self, node_name: str) -> Any:
        """Return the node's `DiagnosticStatus`, or None unless the node is running and active."""
        arrival_time, status = self._client.node_statuses.get(node_name, (0.0, None))
        is_recent = time.monotonic() - arrival_time < DIAGNOSTICS_TIMEOUT_SECONDS
        return status if status and is_recent and status.message != "not active" else None

    def list_stopped_nodes(self) -> list[str]:
        expected_nodes = dict.fromkeys([*REQUIRED_NODES, *self._client.node_statuses])
        return [name for name in expected_nodes if not self.get_status(name)]

    def collect_warnings(self) -> list[str]:
        warnings = []
        if time.monotonic() - self._start_time > DIAGNOSTICS_TIMEOUT_SECONDS:
            warnings += [f"{get_node_title(name)} is not running" for name in self.list_stopped_nodes()]
        for name in self._client.node_statuses:
            if (status := self.get_status(name)) and status.level != status.OK:
                warnings += translate_warning(name, status.message)
        return list(dict.fromkeys(warnings))

    def format_summary(self) -> str:
        """Return the classifier's frame rate and frame age."""
        status = self.get_status("classifier")
        metrics = {pair.key: pair.value for pair in status.values} if status else {}
        if not (rate := float(metrics.get("rate out (Hz)", 0))):
            return "No frames"
        age_seconds = float(metrics.get("frame age (s)", "nan"))
        age_text = f", {age_seconds * 1e3:.0f} ms old" if 0 <= age_seconds < 100 else ""
        return f"{rate:.1f} frames a second{age_text}"


def get_node_title(node_name: str) -> str:
    return NODE_TITLES.get(node_name, node_name)


def translate_warning(node_name: str, message: str) -> list[str]:
    texts = [text for pattern, text in WARNING_TEXTS.items() if re.search(pattern, message)]
    return texts or [f"{get_node_title(node_name)}: {message}"]


def describe_terrain(received: ReceivedMessage) -> TerrainStatus:
    """Describe the last `Terrain` message. An old one never reads as walkable."""
    terrain = received.message
    if not (terrain.header.stamp.sec or terrain.header.stamp.nanosec or terrain.header.frame_id):
        return TerrainStatus("off", terrain.reason)
    if time.monotonic() - received.arrival_time > TERRAIN_TIMEOUT_SECONDS:
        return TerrainStatus("stop", "the terrain is not being updated")
    if not terrain.walkable:
        return TerrainStatus("stop", terrain.reason)
    return TerrainStatus("walk", f"'{terrain.label}' at {terrain.speed:g} m/s, free for {terrain.free_distance:.1f} m")
