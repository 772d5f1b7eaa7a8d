"""Measurements keep their values through the relay's compression."""

import numpy as np
import pytest

from sals_ros.io.message_decoding import decode_pixels

pytest.importorskip("rclpy")

from sensor_msgs.msg import Image

from sals_ros.ros.nodes.relay import compress_image_message


@pytest.mark.parametrize(("encoding", "dtype"), [("16UC1", "u2"), ("16SC1", "i2"), ("32FC1", "f4"), ("64FC1", "f8")])
def test_single_channel_values_round_trip(encoding, dtype):
    pixels = np.arange(-3, 9).reshape(3, 4).astype(dtype)
    message = Image(height=3, width=4, encoding=encoding, data=pixels.tobytes())
    np.testing.assert_array_equal(decode_pixels(compress_image_message(message))[0], pixels)
