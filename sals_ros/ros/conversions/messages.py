"""Conversions between the library's types and ROS messages."""

from array import array
from typing import Any

import numpy as np
from sensor_msgs.msg import CompressedImage, Image

from sals_ros import msg
from sals_ros.core.errors import SalsError
from sals_ros.core.frame import encode_jpeg
from sals_ros.core.mask import Mask
from sals_ros.core.objects import SeenObject, State
from sals_ros.core.prompt import Prompt
from sals_ros.io.message_decoding import JPEG_FORMAT
from sals_ros.io.rle import decode_rle, encode_rle


def to_byte_array(data: bytes | np.ndarray) -> array:
    """Copy `data` for a `uint8[]` field. rclpy accepts an `array` as it is, but validates other sequences per byte."""
    byte_array = array("B")
    byte_array.frombytes(data if isinstance(data, bytes) else data.ravel().view(np.uint8).data)
    return byte_array


def to_image_message(image: np.ndarray, header: Any) -> Image:
    """Convert an HxWx3 RGB or an HxW uint8 image."""
    height, width = image.shape[:2]
    encoding = "rgb8" if image.ndim == 3 else "mono8"
    data = to_byte_array(image)
    return Image(header=header, height=height, width=width, encoding=encoding, step=len(data) // height, data=data)


def to_compressed_message(jpeg: bytes) -> CompressedImage:
    return CompressedImage(format=JPEG_FORMAT, data=to_byte_array(jpeg))


def to_jpeg_message(image: np.ndarray, header: Any) -> CompressedImage:
    return CompressedImage(header=header, format=JPEG_FORMAT, data=to_byte_array(encode_jpeg(image)))


def to_mask_message(mask: Mask) -> Any:
    return msg.Mask(height=mask.shape[0], width=mask.shape[1], counts=encode_rle(mask), box=list(mask.box))


def parse_mask(message: Any) -> Mask | None:
    return decode_rle(message.counts, (message.height, message.width)) if message.counts else None


def to_object_message(seen_object: SeenObject, mask_message: Any) -> Any:
    return msg.Object(
        track_id=seen_object.track_id,
        state=int(seen_object.state),
        class_id=seen_object.class_id,
        label=seen_object.label or "",
        score=seen_object.score,
        unknown_id=seen_object.unknown_id,
        mask=mask_message,
    )


def parse_object(message: Any) -> SeenObject:
    return SeenObject(
        track_id=message.track_id,
        state=State(message.state),
        mask=parse_mask(message.mask),
        class_id=message.class_id,
        label=message.label or None,
        score=message.score,
        unknown_id=message.unknown_id,
    )


def parse_prompt(request: Any) -> Prompt:
    if len(request.points) % 2:
        raise SalsError(f"points has {len(request.points)} values; expected pairs of numbers: x0, y0, x1, y1, ...")
    points = tuple(zip(request.points[::2], request.points[1::2], strict=True))
    return Prompt(points, tuple(map(bool, request.labels)), tuple(request.box) or None, parse_mask(request.mask))
