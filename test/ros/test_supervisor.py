"""The supervisor, through `sals up`."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2")

from live_graph import IMAGE_TOPIC, TIMEOUT_SECONDS, FakeCamera, wait_for_object

from sals_ros.msg import Object
from sals_ros.ros.graph import describe_graph

pytestmark = [pytest.mark.ros, pytest.mark.slow]


def test_sals_up_stops_all_nodes_on_interrupt(client, tmp_path):
    store_path = tmp_path / "my robot's: 1.0 #ü"
    command = [sys.executable, "-m", "sals_ros.cli.main", "up", "--image-topic", IMAGE_TOPIC[1:], "--store", store_path]
    process = subprocess.Popen(command)
    try:
        with FakeCamera(client):
            wait_for_object(client, Object.UNKNOWN)
        child_pids = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    finally:
        process.send_signal(signal.SIGINT)
    assert process.wait(TIMEOUT_SECONDS) == 0
    assert store_path.exists()
    assert len(child_pids) == len(describe_graph(IMAGE_TOPIC, {}))
    assert not any(Path("/proc", pid).exists() for pid in child_pids)
