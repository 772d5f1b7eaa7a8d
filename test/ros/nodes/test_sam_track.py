"""Frame handling in the tracker node: time jumps, invalid frames and overload."""

import time
from types import SimpleNamespace

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2")

from live_graph import (
    CAT_IMAGE,
    TIMEOUT_SECONDS,
    FakeCamera,
    describe_core_graph,
    run_graph,
    wait_for_diagnostics,
    wait_for_object,
)
from rosgraph_msgs.msg import Clock
from std_msgs.msg import Header

from sals_ros.io.message_decoding import to_nanoseconds
from sals_ros.msg import Object
from sals_ros.ros.client import wait_until
from sals_ros.ros.conversions.messages import to_image_message
from sals_ros.ros.supervisor import Supervisor

pytestmark = [pytest.mark.ros, pytest.mark.slow]


def test_looping_bag_is_tracked_with_and_without_clock(client, settings):
    clock_publisher = client.node.create_publisher(Clock, "/clock", 10)
    playback = SimpleNamespace(start_time=time.time(), publishes_clock=False)

    def encode_with_bag_stamp(image, header):
        stamp = int(1e18 + 1e9 * (time.time() - playback.start_time))
        header.stamp.sec, header.stamp.nanosec = divmod(stamp, 10**9)
        if playback.publishes_clock:
            clock_publisher.publish(Clock(clock=header.stamp))
        return to_image_message(image, header)

    graph = describe_core_graph(settings, "sam_track,classifier", use_sim_time=True)
    with run_graph(client, graph), FakeCamera(client, encode=encode_with_bag_stamp):
        _, cat = wait_for_object(client, Object.UNKNOWN)
        client.call_service("label", name="cat", track_id=cat.track_id)
        for publishes_clock in (False, True):
            playback.publishes_clock = publishes_clock
            playback.start_time = time.time()
            _, cat = wait_for_object(client, Object.KNOWN, "cat", lambda entry, old=cat: entry.track_id > old.track_id)
        wait_for_diagnostics(
            client,
            "classifier",
            lambda status: 0 <= float(status["frame age (s)"]) < TIMEOUT_SECONDS,
            "a frame age on the bag's clock",
        )


def test_invalid_frames_warn_once_and_paused_camera_gives_no_output(client, settings, capfd):
    def encode_invalid(image, header):
        message = to_image_message(image, header)
        message.encoding = "invalid"
        return message

    def is_idle(status):
        return status["rate out (Hz)"] == "0.0" and "no frames" in status["message"]

    with Supervisor(describe_core_graph(settings)) as supervisor:
        with FakeCamera(client, encode=encode_invalid):
            wait_for_diagnostics(client, "sam_track", lambda status: int(status["broken"]) > 5, "the broken count")
        with FakeCamera(client) as camera:
            wait_for_object(client, Object.UNKNOWN)
            camera.image = None
            wait_for_diagnostics(client, "sam_track", is_idle, "the frame timeout")
            stamps = [to_nanoseconds(result.header.stamp) for result in client.objects]
            time.sleep(0.5)  # the interval in which no result may arrive
        assert len(client.objects) == len(stamps)
        assert stamps == sorted(set(stamps))
        assert all(process.poll() is None for process in supervisor.processes.values())
    assert capfd.readouterr().err.count("encoding 'invalid'") == 1


def test_slow_model_drops_frames_and_processes_newest(client, settings):
    with Supervisor(describe_core_graph(settings, accelerate=False, device="cpu")), FakeCamera(client) as camera:
        wait_for_object(client, Object.UNKNOWN)
        wait_for_diagnostics(client, "sam_track", lambda status: int(status["dropped"]) > 30, "the dropped count")
        camera.image = None
        time.sleep(0.1)  # three frame periods, for the camera's thread to pause
        result_count = len(client.objects)
        last_header = Header(stamp=client.node.get_clock().now().to_msg())
        camera.publisher.publish(to_image_message(CAT_IMAGE, last_header))
        wait_until(lambda: client.objects[-1].header.stamp == last_header.stamp, TIMEOUT_SECONDS, "the last frame")
        # One frame in progress in each of two nodes, one just dequeued, and the last.
        assert len(client.objects) - result_count <= 4
