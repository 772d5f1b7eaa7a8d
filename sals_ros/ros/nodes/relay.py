"""The node that compresses the robot's images for a workstation at the other end of a link."""

from collections.abc import Callable
from typing import Any, ClassVar

import cv2
import numpy as np
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CompressedImage

from sals_ros.io.message_decoding import FrameDecoder, decode_pixels, is_color, to_rgb
from sals_ros.ros.conversions.messages import to_byte_array, to_jpeg_message
from sals_ros.ros.graph import get_relay_topic, parse_sensor_topics
from sals_ros.ros.nodes.base import SalsNode
from sals_ros.ros.transport.camera import CameraFeed, SerializedImage

# Reliable, because a frame is many datagrams and a radio link loses some; depth 1, so that none are queued.
LINK_QOS = QoSProfile(depth=1, reliability=ReliabilityPolicy.RELIABLE)


class RelayNode(SalsNode):
    NAME = "relay"
    RECEIVES_RAW_IMAGES = True
    STRING_PARAMETERS: ClassVar = {"sensors": "NAME=TOPIC,... of the DRMN's sensors, which are relayed too."}

    def activate(self) -> None:
        sensors = {
            f"sensors/{name}": topic for name, topic in parse_sensor_topics(self.string_parameters["sensors"]).items()
        }
        for name, topic in {"camera": "image", **sensors}.items():
            self._relay_topic(topic, self.add_publisher(CompressedImage, get_relay_topic(name), LINK_QOS))

    def process_input(self, item: tuple[Any, FrameDecoder, SerializedImage]) -> Any:
        publisher, decoder, serialized = item
        message = serialized.deserialize()
        publisher.publish(
            message if isinstance(message, CompressedImage) else compress_image_message(message, decoder.to_rgb)
        )
        return message.header

    def _relay_topic(self, topic: str, publisher: Any) -> None:
        decoder = FrameDecoder()

        def handle_image(serialized: SerializedImage) -> None:
            if publisher.get_subscription_count():
                self.submit_input((publisher, decoder, serialized), publisher.topic_name)

        CameraFeed(self, topic, handle_image)


def compress_image_message(
    message: Any, convert_to_rgb: Callable[[np.ndarray, str], np.ndarray] = to_rgb
) -> CompressedImage:
    """Use JPEG for colour, and a lossless codec for the other formats, which hold temperatures or distances."""
    pixels, encoding = image = decode_pixels(message)
    if is_color(image):
        return to_jpeg_message(convert_to_rgb(*image), message.header)
    if pixels.dtype == np.float64:  # the decoder does not accept 64-bit TIFF
        pixels = pixels.astype(np.float32)
        encoding = "32FC1"
    codec = "png" if pixels.dtype in (np.uint8, np.uint16) else "tiff"
    data = to_byte_array(cv2.imencode(f".{codec}", pixels)[1])
    return CompressedImage(header=message.header, format=f"{encoding}; {codec} compressed ", data=data)


NODE = RelayNode
