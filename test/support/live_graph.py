"""A fake camera, wait helpers and the main scenario, for tests of running nodes."""

import threading
import time
from collections import deque
from contextlib import contextmanager

import numpy as np
from rclpy.qos import QoSProfile, ReliabilityPolicy
from scenes import render_scene
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from sals_ros.core.errors import SalsError
from sals_ros.io.message_decoding import to_nanoseconds
from sals_ros.msg import Object
from sals_ros.ros.client import wait_until
from sals_ros.ros.conversions.messages import parse_mask, to_image_message
from sals_ros.ros.graph import GraphOptions, describe_graph
from sals_ros.ros.supervisor import Supervisor

IMAGE_TOPIC = "/test_camera/image"
TIMEOUT_SECONDS = 90  # an upper bound on waits, not a performance requirement
FRAME_PERIOD_SECONDS = 1 / 30
CAT_IMAGE, (CAT_MASK,) = render_scene(("chelsea", 320, 240), radius=120)
CUP_IMAGE, _ = render_scene(("coffee", 320, 240), radius=120)


def describe_core_graph(settings, nodes="sam_track,classifier,overlay", **parameters):
    return describe_graph(IMAGE_TOPIC, {"store": settings.store, **parameters}, GraphOptions(nodes=nodes))


@contextmanager
def run_graph(client, graph):
    """Start `graph`, wait until each node is active, and yield the supervisor."""
    with Supervisor(graph) as supervisor:

        def are_nodes_active():
            supervisor.respawn_exited_nodes()
            statuses = [get_diagnostics(client, spec.name) for spec in graph]
            return all(status and status["message"] != "not active" for status in statuses)

        client.node_statuses = {}
        wait_until(are_nodes_active, TIMEOUT_SECONDS, "the nodes to start")
        yield supervisor


def restart_node(supervisor, name):
    supervisor.processes[name].kill()
    supervisor.processes[name].wait()
    supervisor.respawn_exited_nodes()


def get_diagnostics(client, node_name):
    """Return the values and the `message` of the node's latest status, or None."""
    if node_name not in client.node_statuses:
        return None
    _, status = client.node_statuses[node_name]
    return {"message": status.message} | {entry.key: entry.value for entry in status.values}


def wait_for_diagnostics(client, node_name, predicate, description):
    """Return the first `get_diagnostics` result that satisfies `predicate`."""

    def find_status():
        status = get_diagnostics(client, node_name)
        return status if status and predicate(status) else None

    return wait_until(find_status, TIMEOUT_SECONDS, description)


class MessageRecorder(deque):
    """The most recent messages on a topic."""

    def __init__(self, client, message_type, topic, qos=5):
        super().__init__(maxlen=100)
        self.subscription = client.node.create_subscription(
            message_type, topic, lambda message: self.append(message), qos
        )

    def wait_for_message(self, predicate=lambda _: True, include_recorded=False):
        """Return the first new message that satisfies `predicate`."""
        if not include_recorded:
            self.clear()
        try:
            return wait_until(
                lambda: next(filter(predicate, list(self)), None), TIMEOUT_SECONDS, self.subscription.topic_name
            )
        except SalsError as error:
            raise AssertionError(f"{error}; the last message was {str(self[-1])[:600] if self else None}") from None


class FakeCamera:
    """A context manager that publishes `image` at 30 Hz with 2 pixels of jitter. Set `image` to None to pause it."""

    def __init__(
        self,
        client,
        image=CAT_IMAGE,
        reliability=ReliabilityPolicy.RELIABLE,
        message_type=Image,
        encode=to_image_message,
        topic=IMAGE_TOPIC,
    ):
        self.image = image
        self._node = client.node
        self._encode = encode
        self.publisher = client.node.create_publisher(message_type, topic, QoSProfile(depth=1, reliability=reliability))
        self._stop_event = threading.Event()
        self._thread = threading.Thread(target=self._publish_frames)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop_event.set()
        self._thread.join()
        self._node.destroy_publisher(self.publisher)

    def _publish_frames(self):
        rng = np.random.default_rng(0)
        while not self._stop_event.wait(-time.monotonic() % FRAME_PERIOD_SECONDS):
            if (image := self.image) is not None:
                header = Header(stamp=self._node.get_clock().now().to_msg(), frame_id="optical")
                self.publisher.publish(self._encode(np.roll(image, rng.integers(-2, 3), 1), header))


def wait_for_object(client, state, label="", predicate=lambda _: True, min_stamp=0):
    """Return the next (result, object) that matches, from a frame stamped at `min_stamp` nanoseconds or later."""
    client.objects.clear()

    def find_match():
        for result in reversed(list(client.objects)):
            if to_nanoseconds(result.header.stamp) < min_stamp:
                continue
            for entry in result.objects:
                if entry.state == state and entry.label == label and predicate(entry):
                    return result, entry
        return None

    return wait_until(find_match, TIMEOUT_SECONDS, f"an object with state={state} and label='{label}'")


def list_unknown_ids(client):
    return [entry.unknown_id for entry in client.unknowns]


def check_teaching_survives_restart(client, restart_classifier):
    with FakeCamera(client) as camera:
        result, cat = wait_for_object(client, Object.UNKNOWN)
        assert result.header.frame_id == "optical"
        assert parse_mask(cat.mask).iou(CAT_MASK) > 0.8
        wait_until(lambda: cat.unknown_id in list_unknown_ids(client), TIMEOUT_SECONDS, "the unknown to be listed")

        response = client.call_service("label", name="cat", track_id=cat.track_id, stamp=result.header.stamp)
        _, cat = wait_for_object(client, Object.KNOWN, "cat")
        assert cat.class_id == response.class_id
        wait_until(lambda: not client.unknowns, TIMEOUT_SECONDS, "the unknown to be removed")

        restart_classifier()
        _, cat = wait_for_object(client, Object.KNOWN, "cat", min_stamp=time.time_ns())
        assert cat.class_id == response.class_id

        camera.image = CUP_IMAGE
        _, cup = wait_for_object(client, Object.UNKNOWN)
        assert cup.class_id == 0
