"""A robot and its workstation in two network namespaces, joined by a veth link that can be disabled."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from scenes import load_photo

pytest.importorskip("rclpy", reason="needs ROS 2")

from live_graph import TIMEOUT_SECONDS

from sals_ros.core.settings import CONFIG_DIRECTORY
from sals_ros.ros.client import wait_until

pytestmark = [pytest.mark.ros, pytest.mark.slow]

ADDRESSES = {"robot": "10.77.0.1", "station": "10.77.0.2"}
NAMESPACES = {host: f"sals_{host}_{os.getpid()}" for host in ADDRESSES}


def run_ip(arguments):
    subprocess.run(["ip", *arguments.split()], check=True)


def set_link_state(state):
    run_ip(f"-n {NAMESPACES['station']} link set tether {state}")


@pytest.fixture
def start_python():
    """Create both hosts, and yield a function that starts Python on one. DDS uses only UDP there."""
    if not shutil.which("ip") or subprocess.run(["ip", "netns", "add", NAMESPACES["robot"]]).returncode:
        pytest.skip("needs iproute2 and permission to create network namespaces")
    with ExitStack() as cleanup:
        cleanup.callback(run_ip, f"netns delete {NAMESPACES['robot']}")
        run_ip(f"netns add {NAMESPACES['station']}")
        cleanup.callback(run_ip, f"netns delete {NAMESPACES['station']}")
        run_ip(f"-n {NAMESPACES['robot']} link add tether type veth peer name tether netns {NAMESPACES['station']}")
        for host, address in ADDRESSES.items():
            for command in (f"addr add {address}/24 dev tether", "link set tether up", "link set lo up"):
                run_ip(f"-n {NAMESPACES[host]} {command}")

        def start_process(host, *arguments, **options):
            environment = os.environ | {"FASTRTPS_DEFAULT_PROFILES_FILE": str(CONFIG_DIRECTORY / "fastdds_udp.xml")}
            if host == "station":  # as documented: the robot lists no peer, so it starts without the workstation
                environment["ROS_STATIC_PEERS"] = ADDRESSES["robot"]
            # A private /dev/shm ensures that all traffic uses the link.
            wrapper = ["sh", "-c", 'mount -t tmpfs tmpfs /dev/shm && exec "$@"', "-"]
            command = ["ip", "netns", "exec", NAMESPACES[host], *wrapper, sys.executable, *map(str, arguments)]
            process = subprocess.Popen(command, env=environment, **options)
            cleanup.callback(process.wait)
            cleanup.callback(process.terminate)

        yield start_process


def test_link_loss_stops_robot_and_recovers(start_python, recogniser, settings, tmp_path):
    log_path = tmp_path / "terrain.log"

    def find_terrain_time(walkable, start_time=0, reason=""):
        """Return the time of the first logged message after `start_time` with `walkable` and `reason`, or None."""
        for line in log_path.read_text().split("\n")[:-1]:
            logged_time, logged_walkable = line.split()[:2]
            if float(logged_time) > start_time and logged_walkable == str(walkable) and reason in line:
                return float(logged_time)
        return None

    recogniser.teach("stones", [load_photo("gravel")])
    terrain_file = tmp_path / "terrains.yaml"
    terrain_file.write_text("stones: {walkable: true, step_length: 0.1, speed: 0.1}")
    sals_up = ("-m", "sals_ros.cli.main", "up")
    overrides = ("--set", "camera_height=1", "--set", "camera_pitch=50", "--set", f"terrains={terrain_file}")
    start_python("robot", *sals_up, "--nodes", "robot", "--depth-topic", "/depth", *overrides)
    with log_path.open("w") as log_file:
        start_python("robot", Path(__file__).parents[1] / "support/tethered_robot.py", stdout=log_file)
    wait_until(lambda: find_terrain_time(False), TIMEOUT_SECONDS, "terrain without a workstation")
    terrain_nodes = ("--nodes", "classifier,segmenter", "--image-topic", "/sals/link/camera/compressed")
    start_python("station", *sals_up, *terrain_nodes, "--store", settings.store)
    wait_until(lambda: find_terrain_time(True), TIMEOUT_SECONDS, "walkable terrain")

    set_link_state("down")
    disconnect_time = time.time()
    wait_until(lambda: find_terrain_time(False, disconnect_time, "stale"), TIMEOUT_SECONDS, "terrain without a link")

    reconnect_time = time.time()
    set_link_state("up")
    wait_until(lambda: find_terrain_time(True, reconnect_time), TIMEOUT_SECONDS, "walkable terrain again")
