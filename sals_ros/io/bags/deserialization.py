"""Deserialization of the standard messages that are read from bags."""

import struct
from functools import cache
from typing import Any

from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from sals_ros.io.bags.compression import decompress_message
from sals_ros.io.bags.recovery import Record
from sals_ros.io.message_decoding import COMPRESSED_IMAGE_TYPE, IMAGE_TYPE

IMAGE_TYPES = (IMAGE_TYPE, COMPRESSED_IMAGE_TYPE)
CAMERA_INFO_TYPES = ("sensor_msgs/msg/CameraInfo",)
ODOMETRY_TYPES = ("nav_msgs/msg/Odometry",)
TF_TYPES = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")
TYPE_GROUPS = (IMAGE_TYPES, CAMERA_INFO_TYPES, ODOMETRY_TYPES, TF_TYPES)


@cache
def load_type_store(is_ros1: bool) -> Typestore:
    store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_JAZZY)
    for name in set(TF_TYPES) - store.types.keys():
        store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", name))
    return store


def deserialize_record(record: Record, is_ros1: bool, topic_type: str) -> Any:
    """Return the message in `record`, or None if it is corrupt or is not in the type group of `topic_type`.

    Bytes after the standard fields are ignored: the RealSense SDK appends `depth_units` to each Image. The type store's
    own methods reject such messages, so this calls the message definition's.
    """
    if not any(record.channel.message_type in group and topic_type in group for group in TYPE_GROUPS):
        return None
    store = load_type_store(is_ros1)
    definition = store.get_msgdef(record.channel.message_type)
    try:
        if is_ros1:
            return definition.deserialize_ros1(record.data, 0, definition.cls, store)[0]
        data = decompress_message(record.data)
        deserialize = {b"\0\0": definition.deserialize_cdr_be, b"\0\1": definition.deserialize_cdr_le}[data[:2]]
        return deserialize(memoryview(data)[4:], 0, definition.cls, store)[0]
    except (SerdeError, struct.error, KeyError, ValueError):
        return None
