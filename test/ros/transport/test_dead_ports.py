"""Recovery of the DDS connections after a node is killed."""

import mmap
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2")

from live_graph import IMAGE_TOPIC, FakeCamera, MessageRecorder, restart_node, run_graph, wait_for_object
from sensor_msgs.msg import CompressedImage

from sals_ros.core.settings import CONFIG_DIRECTORY
from sals_ros.msg import Object
from sals_ros.ros.graph import GraphOptions, describe_graph
from sals_ros.ros.transport.middleware import PROFILE_VARIABLE

pytestmark = [pytest.mark.ros, pytest.mark.slow]

LISTENER_TABLE_BYTES = 1024 * 20  # 1,024 listener states, which precede the vendor name in a port's segment
LISTENER_IN_USE = 1  # the flag alone: neither waiting nor reading


def list_owned_ports(pid):
    """Return (path, vendor name) of the ports whose lock the process holds, excluding those that it only writes to."""
    open_files = " ".join(str(descriptor.resolve()) for descriptor in Path(f"/proc/{pid}/fd").iterdir())
    mapped_ports = re.findall(r"(/dev/shm/(fast[a-z]+)_port\d+)\n", Path(f"/proc/{pid}/maps").read_text())
    return {(path, vendor) for path, vendor in mapped_ports if f"{path}_el" in open_files}


def mark_listener_idle(port_path, vendor):
    """Set the state of the port's first listener to idle. Return whether it was in use."""
    with Path(port_path).open("r+b") as file, mmap.mmap(file.fileno(), 0) as segment:
        offset = segment.rfind(f"{vendor}\0".encode()) - LISTENER_TABLE_BYTES
        was_in_use = bool(segment[offset] & LISTENER_IN_USE)
        segment[offset] = LISTENER_IN_USE
    return was_in_use


def test_results_resume_after_each_kill(client, nodes):
    with FakeCamera(client):
        wait_for_object(client, Object.UNKNOWN)
        for name in ("classifier", "classifier", "sam_track", "classifier"):
            restart_node(nodes, name)
            _, entry = wait_for_object(client, Object.UNKNOWN, min_stamp=time.time_ns())
            assert entry.mask.width == 640


def test_node_killed_between_messages_recovers_after_its_port_is_deleted(client, monkeypatch):
    """Fast DDS detects a dead listener only if it was waiting or reading."""
    monkeypatch.setenv(PROFILE_VARIABLE, str(CONFIG_DIRECTORY / "fastdds.xml"))  # the relay listens on shared memory
    with (
        run_graph(client, describe_graph(IMAGE_TOPIC, {}, GraphOptions(nodes="relay"))) as supervisor,
        FakeCamera(client),
    ):
        relayed_frames = MessageRecorder(client, CompressedImage, "link/camera/compressed")
        relayed_frames.wait_for_message()
        relay = supervisor.processes["relay"]
        ports = list_owned_ports(relay.pid)
        relay.kill()
        relay.wait()
        assert sum(mark_listener_idle(*port) for port in ports) > 0
        # The next participant to open the dead port deletes it.
        subprocess.run([sys.executable, "-c", "import rclpy; rclpy.init(); rclpy.create_node('transient')"], check=True)
        supervisor.respawn_exited_nodes()
        relayed_frames.wait_for_message()
