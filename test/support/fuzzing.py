"""Seeded mutation of image messages and bags."""

import copy
import struct
from contextlib import suppress
from types import SimpleNamespace

import cv2
import numpy as np
import zstandard
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore
from scenes import write_bag

from sals_ros.core.errors import SalsError
from sals_ros.io.message_decoding import FrameDecoder
from sals_ros.io.recording import open_recording

HEADER = SimpleNamespace(stamp=SimpleNamespace(sec=1, nanosec=0), frame_id="camera")
ENCODINGS = [
    *("rgb8", "bgra16", "mono8", "mono16", "bayer_rggb8", "bayer_gbrg16", "yuv422", "YUYV", "nv12", "nv21", "nv24"),
    *("8UC1", "8SC3", "16SC1", "16UC4", "32SC1", "32FC1", "32FC3", "64FC1", "8UC0", "8UC", "16UC99999", "", " ", "\n"),
]
FORMATS = [
    *("", "jpeg", ";", "rgb8; png compressed rgb8", "rgb8; tiff compressed ", "bayer_rggb16; png compressed "),
    *("bayer_; png", "16UC1; compressedDepth png", "32FC1; compressedDepth", "32FC1; compressedDepth rvl"),
]


def mutate(data, random):
    """Return `data` after one to four overwrites, deletions or truncations."""
    data = bytearray(data)
    for _ in range(random.randint(1, 4)):
        # Headers and indexes are near the start and the end.
        offset = random.choice([random.randint(0, len(data)), random.randrange(64), -random.randint(65, 600)])
        length = random.choice([1, 1, 2, 4, 8, 64])
        replacement = random.choice([random.randbytes(length), bytes(length), b"\xff" * length, b"\x7f" * length])
        operation = random.random()
        if operation < 0.85:
            data[offset : offset + length] = replacement
        elif operation < 0.92:
            del data[offset : offset + length]
        else:
            del data[offset:]
    return bytes(data)


def create_compressed_messages():
    color = np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8)
    depth = color[..., 0].astype(np.uint16) * 20
    images = [(".jpg", color), (".png", color), (".png", depth), (".tiff", depth.astype(np.float32)), (".bmp", color)]
    payloads = [("", cv2.imencode(suffix, pixels)[1].tobytes()) for suffix, pixels in images]
    payloads.append(("32FC1; compressedDepth png", bytes(12) + payloads[2][1]))
    payloads.append(("16UC1; compressedDepth rvl", bytes(12) + struct.pack("<22I", 60, 1, *[0x12A11000] * 20)))
    return [SimpleNamespace(header=HEADER, format=format_name, data=data) for format_name, data in payloads]


def create_mutated_message(compressed_messages, random):
    if random.random() < 0.6:
        message = copy.copy(random.choice(compressed_messages))
        if random.random() < 0.3:
            message.format = random.choice(FORMATS)
        if random.random() < 0.9:
            message.data = mutate(message.data, random)
        return message
    sizes = {name: random.choice([*range(9), 8192, 2**32 - 1]) for name in ("height", "width", "step")}
    data = random.randbytes(random.choice([0, 7, 64, 4096]))
    encoding = random.choice(ENCODINGS)
    return SimpleNamespace(header=HEADER, encoding=encoding, is_bigendian=random.randrange(2), data=data, **sizes)


def check_image(image):
    assert image.dtype == np.uint8
    assert image.shape[2:] == (3,)


def check_message(message, decoder=None):
    """Assert that `message` decodes to RGB or raises a one-line SalsError."""
    try:
        check_image((decoder or FrameDecoder()).decode(message).image)
    except SalsError as error:
        assert "\n" not in str(error)


def write_ros1_bag(path, images, compression=None, suffix=b"", encoding="rgb8"):
    """Write one chunk per image, and append `suffix` to each serialised message."""
    store = get_typestore(Stores.ROS1_NOETIC)
    writer = rosbag1.Writer(path)
    writer.chunk_threshold = 1
    if compression:
        writer.set_compression(compression)
    with writer:
        connection = writer.add_connection("/camera", "sensor_msgs/msg/Image", typestore=store)
        for seconds, image in enumerate(images, 1):
            header = store.types["std_msgs/msg/Header"](0, store.types["builtin_interfaces/msg/Time"](seconds, 0), "")
            message = store.types[connection.msgtype](
                header, *image.shape[:2], encoding, 0, image[0].size, image.ravel()
            )
            writer.write(connection, seconds * 10**9, bytes(store.serialize_ros1(message, connection.msgtype)) + suffix)
    return path


def write_ros2_bag(path, images, plugin):
    """Return the path of the storage file."""
    frames = [(seconds, "", image) for seconds, image in enumerate(images, 1)]
    write_bag(path, {"/camera": frames}, storage_plugin=plugin)
    return next(path.glob(f"{path.name}.*"))


def create_storage_files(directory):
    """Return the (file name, content) of a small bag in each storage format."""
    images = np.random.default_rng(0).integers(0, 256, (6, 24, 32, 3), np.uint8)
    compressions = [None, *rosbag1.Writer.CompressionFormat]
    paths = [write_ros1_bag(directory / f"{index}.bag", images, entry) for index, entry in enumerate(compressions)]
    paths += [write_ros2_bag(directory / plugin.name, images, plugin) for plugin in rosbag2.StoragePlugin]
    files = [(path.name, path.read_bytes()) for path in paths]
    return files + [(f"{name}.zstd", zstandard.compress(content)) for name, content in files[-2:]]


def check_bag(path):
    """Assert that `path` yields RGB frames or raises a SalsError."""
    with suppress(SalsError):
        for _, frame in open_recording(path):
            check_image(frame.image)
