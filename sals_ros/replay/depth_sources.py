"""The depth and the camera model of each frame, from a bag's topics or from files."""

from collections.abc import Callable, Sequence
from os.path import commonpath
from pathlib import Path

import numpy as np

from sals_ros.core.errors import SalsError, add_error_context
from sals_ros.core.frame import Frame, is_same_frame_id
from sals_ros.core.settings import LocatorSettings
from sals_ros.io.bags.cursor import TopicCursor
from sals_ros.io.bags.deserialization import CAMERA_INFO_TYPES, IMAGE_TYPES
from sals_ros.io.bags.reader import Bag
from sals_ros.io.calibration_files import Calibration
from sals_ros.io.depth import convert_to_meters
from sals_ros.io.depth_files import DepthFiles, read_depth_pixels
from sals_ros.io.message_decoding import decode_pixels
from sals_ros.io.recording import get_record_time
from sals_ros.mapping.camera_model import CameraModel
from sals_ros.mapping.rectification import select_camera_model

DepthReader = Callable[[int, Frame], tuple[np.ndarray, int]]  # from a frame's index and the frame: metres and stamp
CameraReader = Callable[[Frame], CameraModel]


def open_depth_files(files: DepthFiles, units_per_meter: float | None) -> DepthReader:
    def read_depth(index: int, frame: Frame) -> tuple[np.ndarray, int]:
        path, stamp = files.find_file(index, frame.stamp)
        pixels = read_depth_pixels(path)
        with add_error_context(path):
            return convert_to_meters(pixels, units_per_meter), stamp

    return read_depth


def open_depth_topic(bag: Bag, topic: str, units_per_meter: float | None) -> DepthReader:
    cursor = TopicCursor(bag, topic)

    def read_depth(_: int, frame: Frame) -> tuple[np.ndarray, int]:
        with add_error_context(topic):
            entry = cursor.find_nearest(frame.stamp, get_record_time(frame))
            return convert_to_meters(decode_pixels(entry.message)[0], units_per_meter), entry.stamp

    return read_depth


def open_camera_info_topic(bag: Bag, topic: str, image_topic: str, settings: LocatorSettings) -> CameraReader:
    cursor = TopicCursor(bag, topic)

    def read_camera(frame: Frame) -> CameraModel:
        with add_error_context(topic):
            info = cursor.find_nearest(frame.stamp, get_record_time(frame)).message
            return select_camera_model(Calibration.from_message(info), settings.rectified, image_topic)

    return read_camera


def open_camera_file(path: Path, calibration: Calibration, stream_name: str, settings: LocatorSettings) -> CameraReader:
    with add_error_context(path):
        camera = select_camera_model(calibration, settings.rectified, stream_name)
    return lambda _: camera


def list_depth_topics(bag: Bag, image_topic: str) -> list[str]:
    """Return the depth topics, without the compressed copies of a stream that is also recorded in raw form."""
    topics = [topic for topic in bag.list_topics(IMAGE_TYPES) if topic != image_topic and bag.is_depth_topic(topic)]
    return [topic for topic in topics if topic.rpartition("/")[0] not in topics]


def select_depth_topic(bag: Bag, requested: str | None, image_topic: str, settings: LocatorSettings) -> str:
    """Return `requested`, or the only depth topic that is aligned with `image_topic`."""
    topics = [bag.select_topic(requested, IMAGE_TYPES, "depth_topic")] if requested else None
    topics = topics or list_depth_topics(bag, image_topic)
    if not topics:
        raise SalsError(f"{bag.path} has no depth topic under a name with 'depth'; set depth_topic")
    aligned_topics = filter_aligned_topics(bag, topics, image_topic, settings)
    if len(aligned_topics) > 1:
        raise SalsError(f"{bag.path} has several depth topics; set depth_topic to one of {', '.join(aligned_topics)}")
    return aligned_topics[0]


def select_camera_info_topic(bag: Bag, requested: str | None, image_topic: str, settings: LocatorSettings) -> str:
    """Return `requested`, or the topic of the images' frame whose name is closest to `image_topic`."""
    topics = [bag.select_topic(requested, CAMERA_INFO_TYPES, "camera_info_topic")] if requested else None
    topics = topics or bag.list_topics(CAMERA_INFO_TYPES)
    if not topics:
        raise SalsError(f"{bag.path} has no CameraInfo messages; set camera to a calibration file")
    topics = filter_aligned_topics(bag, topics, image_topic, settings)
    prefix_lengths = {topic: len(commonpath([f"/{topic}", f"/{image_topic}"]).rstrip("/")) for topic in topics}
    closest = [topic for topic in topics if prefix_lengths[topic] == max(prefix_lengths.values())]
    if len(closest) > 1:
        raise SalsError(f"{bag.path} has several calibrations; set camera_info_topic to one of {', '.join(closest)}")
    return closest[0]


def filter_aligned_topics(bag: Bag, topics: Sequence[str], image_topic: str, settings: LocatorSettings) -> list[str]:
    """Return the `topics` that have the frame id of `image_topic`. Raise `SalsError` if none is aligned with it."""
    frame_ids = {topic: read_frame_id(bag, topic) for topic in topics}
    image_frame_id = read_frame_id(bag, image_topic)
    if matches := [topic for topic in topics if is_same_frame_id(frame_ids[topic], image_frame_id)]:
        return matches
    calibration_topics = bag.list_topics(CAMERA_INFO_TYPES)
    if matches := [
        topic for topic in topics if settings.depth_is_aligned or (topic in calibration_topics and not frame_ids[topic])
    ]:
        return matches
    raise SalsError(
        f"{topics[0]} is not aligned with {image_topic}: their frames are '{frame_ids[topics[0]]}' and "
        f"'{image_frame_id}'; use the driver's aligned topic, or set depth_is_aligned"
    )


def read_frame_id(bag: Bag, topic: str) -> str:
    if (message := bag.read_first_message(topic)) is None:
        raise SalsError(f"every message on {topic} is damaged")
    return message.header.frame_id
