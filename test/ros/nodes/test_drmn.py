"""The DRMN node with two sensors."""

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2")

from depth_robot import to_single_channel_message
from live_graph import FakeCamera, MessageRecorder, run_graph, wait_for_diagnostics
from rooms import CLASSES, render_room
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from sals_ros import msg
from sals_ros.io.message_decoding import decode_pixels
from sals_ros.ros.graph import GraphOptions, describe_graph
from sals_ros.ros.nodes.base import LATCHED_QOS

pytestmark = [pytest.mark.ros, pytest.mark.slow]


def check_color_outputs(client, expected_labels):
    mask = MessageRecorder(client, Image, "drmn/colour/mask").wait_for_message()
    assert (decode_pixels(mask)[0] == expected_labels).mean() > 0.8
    confidence = MessageRecorder(client, Image, "drmn/colour/confidence").wait_for_message()
    assert decode_pixels(confidence)[0].mean() > 100  # 85 is chance, and the model trains for only 18 steps
    assert MessageRecorder(client, Image, "drmn/colour/overlay").wait_for_message().encoding == "rgb8"


def check_every_depth_frame_is_processed(client, depth):
    masks = MessageRecorder(client, Image, "drmn/depth/mask")
    with FakeCamera(client, depth, encode=to_single_channel_message, topic="/tof") as camera:
        masks.wait_for_message()
        camera.image = None
        for frame_id in "12345":
            camera.publisher.publish(to_single_channel_message(depth, Header(frame_id=frame_id)))
            mask = masks.wait_for_message(
                lambda mask, expected=frame_id: mask.header.frame_id == expected, include_recorded=True
            )
    assert mask.encoding == "mono8"
    assert (decode_pixels(mask)[0][depth == 0] == 255).all()


def check_fusion(client, images):
    """Colour streams throughout, and is fused alone until depth with its stamps arrives."""
    masks = MessageRecorder(client, Image, "drmn/fused/mask")
    assert (decode_pixels(masks.wait_for_message())[0] == images["labels"]).mean() > 0.8
    wait_for_diagnostics(client, "drmn", lambda status: "unmatched" in status, "the unmatched colour frames")
    depth_masks = MessageRecorder(client, Image, "drmn/depth/mask")
    with FakeCamera(client, images["depth"], encode=to_single_channel_message, topic="/tof"):
        depth_masks.wait_for_message()
        fused = decode_pixels(masks.wait_for_message())[0]
    assert (fused == images["labels"]).mean() > 0.8
    assert (fused[images["depth"] == 0] == 1).mean() > 0.8


def test_each_sensor_gets_masks_and_fast_sensor_starves_no_other(client, rooms):
    images = render_room(100)
    options = GraphOptions(drmn_model=str(rooms / "model.safetensors"), sensors="colour=/rgb, depth=/tof", nodes="drmn")
    graph = describe_graph("/rgb", {"accelerate": False, "fused_sensors": "colour,depth"}, options)
    with run_graph(client, graph), FakeCamera(client, images["colour"], topic="/rgb"):
        status = wait_for_diagnostics(client, "drmn", lambda status: "/tof" in status["message"], "the depth timeout")
        assert status["dropped"] == "0"
        class_lists = MessageRecorder(client, msg.KnownClassArray, "drmn/depth/classes", LATCHED_QOS)
        assert [entry.name for entry in class_lists.wait_for_message(include_recorded=True).classes] == CLASSES
        check_color_outputs(client, images["labels"])  # its subscriptions keep colour running at 30 Hz
        check_every_depth_frame_is_processed(client, images["depth"])
        check_fusion(client, images)
