"""The relay's compression."""

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2")

from depth_robot import FLOOR_DEPTH, to_single_channel_message
from rooms import render_room
from std_msgs.msg import Header

from sals_ros.io.message_decoding import decode_pixels
from sals_ros.ros.conversions.messages import to_image_message
from sals_ros.ros.nodes.relay import compress_image_message


@pytest.mark.parametrize("pixels", [render_room(0)["thermal"], FLOOR_DEPTH], ids=["thermal", "depth"])
def test_single_channel_compression_is_lossless(pixels):
    message = compress_image_message(to_single_channel_message(pixels, Header()))
    np.testing.assert_array_equal(decode_pixels(message)[0], pixels)


def test_color_is_compressed_as_jpeg():
    message = compress_image_message(to_image_message(render_room(0)["colour"], Header()))
    assert message.format.startswith("rgb8; jpeg")
