"""The classifier node in this process: which of its outputs wait for the backbone."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2")

import rclpy
from live_graph import CAT_IMAGE, CAT_MASK, TIMEOUT_SECONDS, MessageRecorder
from rclpy.executors import SingleThreadedExecutor
from std_msgs.msg import Header

from sals_ros import msg
from sals_ros.core.crop import extract_masked_crop
from sals_ros.recognition.backbone import Backbone
from sals_ros.recognition.crop_codec import encode_crop
from sals_ros.ros.client import wait_until
from sals_ros.ros.conversions.messages import to_byte_array, to_jpeg_message, to_mask_message
from sals_ros.ros.nodes.classifier import ClassifierNode

pytestmark = [pytest.mark.ros, pytest.mark.slow]


@pytest.fixture
def node(client, recogniser, request):
    """The parameter is the value of `wait_for_networks`."""
    recogniser.teach_regions("kat", [(CAT_IMAGE, CAT_MASK)])
    parameters = ["-p", f"store:={recogniser.settings.store}", "-p", f"wait_for_networks:={request.param}"]
    rclpy.init(args=["--ros-args", "-r", "__ns:=/sals", *parameters])
    node = ClassifierNode()
    node.trigger_configure()
    node.trigger_activate()
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    thread = threading.Thread(target=executor.spin)
    thread.start()
    yield node
    executor.shutdown()
    thread.join()
    node.on_shutdown(None)
    node.destroy_node()
    rclpy.shutdown()


def build_cat_track(track_id):
    crop = to_byte_array(encode_crop(extract_masked_crop(CAT_IMAGE, CAT_MASK), 95))
    return msg.Track(track_id=track_id, mask=to_mask_message(CAT_MASK), crop=crop)


@pytest.mark.parametrize("node", [True], indirect=True)
def test_wait_for_networks_labels_a_new_track_in_its_first_frame(client, node):
    publisher = client.node.create_publisher(msg.TrackArray, "tracks", 1)
    track_ids = itertools.count(1)

    def publish_new_track():
        publisher.publish(msg.TrackArray(height=480, width=640, tracks=[build_cat_track(next(track_ids))]))
        return len(client.objects) >= 3

    wait_until(publish_new_track, TIMEOUT_SECONDS, "three results")
    assert {result.objects[0].label for result in list(client.objects)} == {"kat"}


@pytest.mark.parametrize("node", [False], indirect=True)
def test_masks_quick_services_and_lists_do_not_wait_for_the_backbone(client, node, monkeypatch):
    release_event = threading.Event()
    blocked_threads = set()
    embed = Backbone.embed

    def embed_after_release(backbone, crop):
        blocked_threads.add(threading.get_ident())
        release_event.wait()
        return embed(backbone, crop)

    monkeypatch.setattr(Backbone, "embed", embed_after_release)
    mask = to_mask_message(CAT_MASK)
    tracks = msg.TrackArray(height=480, width=640, tracks=[build_cat_track(1)])
    revisions = MessageRecorder(client, msg.ObjectArray, "revised_objects")
    publisher = client.node.create_publisher(msg.TrackArray, "tracks", 1)

    def publish_tracks():
        tracks.header.stamp.sec += 1
        publisher.publish(tracks)
        return client.objects

    with ThreadPoolExecutor(1) as pool:
        try:
            wait_until(publish_tracks, TIMEOUT_SECONDS, "the first result")
            image = to_jpeg_message(CAT_IMAGE, Header())
            lesson = pool.submit(client.call_service, "label", TIMEOUT_SECONDS, name="cat", image=image, mask=mask)
            wait_until(lambda: len(blocked_threads) == 2, TIMEOUT_SECONDS, "a track and a lesson in the backbone")
            for _ in range(15):
                publish_tracks()
                wait_until(lambda: client.objects[-1].header == tracks.header, TIMEOUT_SECONDS, "the frame's result")
            assert [(entry.state, entry.mask) for entry in client.objects[-1].objects] == [(msg.Object.PENDING, mask)]
            client.call_service("rename", name="kat", new_name="cat")
            assert client.call_service("thumbnail", lesson_id=1).jpeg
            wait_until(lambda: [entry.name for entry in client.classes] == ["cat"], TIMEOUT_SECONDS, "the class list")
        finally:
            release_event.set()
    assert lesson.result().class_id == 1
    assert revisions.wait_for_message(include_recorded=True).objects[0].label == "cat"
