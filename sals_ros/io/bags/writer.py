"""Writing ROS 2 bags, with no ROS installed."""

from pathlib import Path
from typing import Any

import numpy as np
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

DEFINITION_DIRECTORY = Path(__file__).parents[2] / "definitions"


class BagWriter:
    """A context manager. `message_types` holds the standard message classes and ours, by short name."""

    def __init__(self, path: Path, note: str = "", **options: Any) -> None:
        self._type_store = get_typestore(Stores.ROS2_JAZZY)
        self._writer = Writer(path, version=8, **options)
        for name in ("Mask", "Object", "ObjectArray", "Terrain"):
            self._type_store.register(
                get_types_from_msg((DEFINITION_DIRECTORY / f"{name}.msg").read_text(), f"sals_ros/msg/{name}")
            )
        self.message_types: dict[str, Any] = {
            name.rpartition("/")[2]: message_type for name, message_type in self._type_store.types.items()
        }
        self._connections: dict[str, Any] = {}
        self._note = note

    def __enter__(self) -> "BagWriter":
        self._writer.open()
        if self._note:
            self._writer.set_custom_data("note", self._note)
        return self

    def __exit__(self, *_: object) -> None:
        self._writer.close()

    def build_time(self, stamp: int) -> Any:
        return self._type_store.types["builtin_interfaces/msg/Time"](*divmod(stamp, 10**9))

    def build_header(self, stamp: int, frame_id: str) -> Any:
        return self.message_types["Header"](self.build_time(stamp), frame_id)

    def build_compressed_image(self, header: Any, image_format: str, content: bytes) -> Any:
        return self.message_types["CompressedImage"](header, image_format, np.frombuffer(content, np.uint8))

    def serialize(self, message: Any) -> bytes:
        return bytes(self._type_store.serialize_cdr(message, message.__msgtype__))

    def write(self, topic: str, message: Any) -> None:
        message_type = message.__msgtype__
        stamp = (message.transforms[0] if hasattr(message, "transforms") else message).header.stamp
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(topic, message_type, typestore=self._type_store)
        self._writer.write(self._connections[topic], stamp.sec * 10**9 + stamp.nanosec, self.serialize(message))

    def write_compressed_image(self, topic: str, header: Any, image_format: str, content: bytes) -> None:
        self.write(topic, self.build_compressed_image(header, image_format, content))
