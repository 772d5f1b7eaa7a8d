"""The segmenter and the classifier as separate processes."""

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2")

from live_graph import (
    TIMEOUT_SECONDS,
    FakeCamera,
    MessageRecorder,
    describe_core_graph,
    run_graph,
    wait_for_diagnostics,
)
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from surfaces import LEFT, SHAPE, get_half_labels, render_halves

from sals_ros.core.errors import SalsError
from sals_ros.core.mask import Mask
from sals_ros.io.message_decoding import decode_pixels
from sals_ros.msg import KnownClass, KnownClassArray
from sals_ros.ros.client import wait_until
from sals_ros.ros.conversions.messages import to_jpeg_message, to_mask_message
from sals_ros.ros.nodes.base import LATCHED_QOS

pytestmark = [pytest.mark.ros, pytest.mark.slow]


def test_lessons_reach_the_live_labels(client, settings):
    masks = MessageRecorder(client, Image, "/sals/segmentation/mask")
    confidences = MessageRecorder(client, Image, "/sals/segmentation/confidence")
    overlays = MessageRecorder(client, Image, "/sals/segmentation/overlay")

    def wait_for_labels(expected, include_recorded=False):
        return masks.wait_for_message(
            lambda mask: get_half_labels(decode_pixels(mask)[0]) == expected, include_recorded
        )

    with (
        run_graph(client, describe_core_graph(settings, "classifier,segmenter")),
        FakeCamera(client, render_halves("grass", "brick", 150)) as camera,
    ):
        assert wait_for_labels([0, 0]).header.frame_id == "optical"
        images = [to_jpeg_message(render_halves("grass", "gravel"), Header())]
        with pytest.raises(SalsError, match="must match"):
            client.call_service("teach", name="grass", images=images)
        client.call_service("teach", name="grass", images=images, masks=[to_mask_message(Mask.from_array(LEFT))])
        wait_for_labels([1, 0])
        assert decode_pixels(confidences.wait_for_message())[0].shape == SHAPE
        assert decode_pixels(overlays.wait_for_message())[0].shape == (*SHAPE, 3)

        (unknown,) = wait_until(lambda: client.unknowns, TIMEOUT_SECONDS, "the unknown region")
        camera.image = None  # the last frame is labelled again
        client.call_service("label", name="brick", unknown_id=unknown.unknown_id)
        wait_for_labels([1, 2], include_recorded=True)
        masks.clear()
        client.call_service("undo")
        wait_for_labels([1, 0], include_recorded=True)

        # The list of a classifier with another store.
        publisher = client.node.create_publisher(KnownClassArray, "/sals/classes", LATCHED_QOS)
        publisher.publish(KnownClassArray(classes=[KnownClass(class_id=1, name="water")]))
        camera.image = render_halves("grass", "brick")
        wait_for_diagnostics(client, "segmenter", lambda status: "same store" in status["message"], "the warning")
        masks.clear()
        wait_for_diagnostics(client, "segmenter", lambda status: float(status["rate out (Hz)"]) == 0, "no output")
        assert not masks
