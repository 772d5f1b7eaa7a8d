"""Teaching and the operator services, with the nodes as separate processes."""

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2")

from live_graph import (
    CAT_MASK,
    TIMEOUT_SECONDS,
    FakeCamera,
    MessageRecorder,
    check_teaching_survives_restart,
    list_unknown_ids,
    restart_node,
    wait_for_object,
)
from scenes import render_scene

from sals_ros.core.errors import SalsError
from sals_ros.msg import Object
from sals_ros.recognition.recogniser import Recogniser
from sals_ros.ros.client import wait_until
from sals_ros.ros.conversions.messages import parse_mask, to_mask_message
from sals_ros.ros.conversions.vision_messages import vision_msgs
from sals_ros.ros.nodes.base import LATCHED_QOS, SERVICE_QOS
from sals_ros.srv import Label

pytestmark = [pytest.mark.ros, pytest.mark.slow]


def wait_for_unknown_track(client, track_id):
    return wait_for_object(client, Object.UNKNOWN, predicate=lambda entry: entry.track_id == track_id)[1]


def check_invalid_labels_are_rejected(client, track_id):
    for fields, expected_error in (
        ({"name": " ", "track_id": track_id}, "empty"),
        ({"name": "x", "track_id": 5}, "track 5"),
        ({"name": "x"}, "unknown_id.*track_id"),
        ({"name": "x", "track_id": track_id, "mask": to_mask_message(CAT_MASK)}, "image and mask must be given"),
    ):
        with pytest.raises(SalsError, match=expected_error):
            client.call_service("label", **fields)


def check_class_management(client, track_id, unknown_id):
    client.call_service("label", name="cpu", unknown_id=unknown_id)
    client.call_service("rename", name="cpu", new_name="cup")
    wait_for_object(client, Object.KNOWN, "cup")
    client.call_service("reject", name="cup", track_id=track_id)
    wait_for_unknown_track(client, track_id)
    client.call_service("undo")
    wait_for_object(client, Object.KNOWN, "cup")
    archive = client.call_service("export_classes").archive
    client.call_service("forget", name="cup")
    client.call_service("undo")
    assert client.call_service("redo").message == "restored: forgot 'cup'"
    wait_for_unknown_track(client, track_id)
    client.call_service("import_classes", archive=archive)
    wait_for_object(client, Object.KNOWN, "cup")
    client.call_service("undo")
    client.call_service("dismiss", unknown_id=unknown_id)
    wait_until(lambda: unknown_id not in list_unknown_ids(client) and not client.classes, 10, "the lists to update")


def check_request_limit(client, settings, track_id):
    label_client = client.node.create_client(Label, "label", qos_profile=SERVICE_QOS)
    wait_until(label_client.service_is_ready, TIMEOUT_SECONDS, "the service")
    with Recogniser(settings).store.database.transaction():  # blocks the first request
        futures = [label_client.call_async(Label.Request(name="x", track_id=track_id))]
        futures += [label_client.call_async(Label.Request()) for _ in range(99)]
        last_response = wait_until(futures[-1].result, TIMEOUT_SECONDS, "the rejection")
        assert "64 requests are waiting" in last_response.message
    wait_until(lambda: all(future.done() for future in futures), TIMEOUT_SECONDS, "every response")
    client.call_service("undo")


def test_taught_class_survives_kill(client, nodes):
    check_teaching_survives_restart(client, lambda: restart_node(nodes, "classifier"))


def test_operator_services(client, nodes, settings):
    image, (cat_mask, cup_mask) = render_scene(("chelsea", 160, 240), ("coffee", 480, 240), radius=100)
    with pytest.raises(SalsError, match="no camera frame has arrived"):
        client.call_service("prompt", points=[1.0, 1.0])
    with FakeCamera(client, image):
        client.call_service("set_gaze", x=0.25, y=0.5)
        wait_for_object(client, Object.UNKNOWN, predicate=lambda entry: parse_mask(entry.mask).iou(cat_mask) > 0.8)
        cup_track_id = client.call_service("prompt", box=list(map(float, cup_mask.box))).track_id
        cup = wait_for_unknown_track(client, cup_track_id)
        check_invalid_labels_are_rejected(client, cup_track_id)
        check_class_management(client, cup_track_id, cup.unknown_id)
        check_request_limit(client, settings, cup_track_id)

        Recogniser(settings).teach("cat", [image[cat_mask.box.slices]])  # from another process, as `sals teach` does
        wait_for_object(client, Object.KNOWN, "cat")

        client.call_service("set_mode", mode="prompt")
        new_track_id = client.call_service("prompt", box=[20.0, 380.0, 120.0, 470.0]).track_id
        client.call_service(
            "label", name="gravel", track_id=new_track_id
        )  # before the classifier has received that track
        client.call_service("drop_track", track_id=new_track_id)
        client.call_service("drop_track", track_id=cup_track_id)
        wait_until(lambda: not client.objects[-1].objects, TIMEOUT_SECONDS, "an empty result")

        restart_node(nodes, "sam_track")
        new_objects = wait_until(lambda: client.objects[-1].objects, TIMEOUT_SECONDS, "a new track")
        assert new_objects[0].track_id > cup_track_id


@pytest.mark.skipif(not vision_msgs, reason="needs vision_msgs")
def test_vision_msgs_update_after_teaching(client, nodes):
    detections = MessageRecorder(client, vision_msgs.Detection2DArray, "detections")
    label_infos = MessageRecorder(client, vision_msgs.LabelInfo, "label_info", LATCHED_QOS)
    vision_infos = MessageRecorder(client, vision_msgs.VisionInfo, "vision_info", LATCHED_QOS)
    with FakeCamera(client):
        (detection,) = detections.wait_for_message(lambda message: message.detections).detections
        initial_version = vision_infos.wait_for_message(include_recorded=True).database_version
        assert detection.results[0].hypothesis.class_id == "unknown"
        assert detection.bbox.size_x == pytest.approx(241, abs=20)
        client.call_service("label", name="cat", track_id=int(detection.id))
        detections.wait_for_message(lambda message: message.detections[0].results[0].hypothesis.class_id == "cat")
        vision_infos.wait_for_message(lambda info: info.database_version > initial_version, include_recorded=True)
        class_map = [(entry.class_id, entry.class_name) for entry in label_infos[-1].class_map]
        assert class_map == [(0, "unknown"), (1, "cat")]
