"""Reading topics from ROS 1 and ROS 2 bags, with no ROS installed."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from sals_ros.core.errors import SalsError
from sals_ros.core.files import read_yaml
from sals_ros.io.bags.deserialization import IMAGE_TYPES, deserialize_record
from sals_ros.io.bags.recovery import Channel
from sals_ros.io.bags.storage import ROS1_SUFFIXES, StorageFile
from sals_ros.io.image_paths import get_natural_sort_key, list_images
from sals_ros.io.message_decoding import decode_pixels, to_nanoseconds

log = logging.getLogger(__name__)
ROS2_SUFFIXES = (".db3", ".mcap", ".db3.zstd", ".mcap.zstd")
SPLIT_NAME_PATTERNS = (
    r"(?P<counter>\d+)_(?P<name>.*)_\d{4}(_\d\d){2}-\d\d(_\d\d){2}(?P<suffix>\.\w+)",  # Lyrical and later
    r"(?P<name>.*)_(?P<counter>\d+)(?P<suffix>\.\w+)",  # earlier releases
)


class SplitName(NamedTuple):
    recording: str  # the same for all storage files of one recording
    counter: int


class BagMessage(NamedTuple):
    record_time: int  # nanoseconds, on the recorder's clock
    stamp: int  # of the header; `record_time` if that is zero or absent
    message: Any  # None if it is corrupt


def list_storage_files(directory: Path) -> list[Path]:
    """Return the ROS 2 storage files in `directory`, in recording order."""
    files = {file for file in directory.iterdir() if file.name.endswith(ROS2_SUFFIXES) and file.name[0] != "."}
    # The recorder deletes a file only after its compressed copy is complete.
    return sorted((file for file in files if file.with_suffix("") not in files), key=get_natural_sort_key)


def get_uncompressed_name(file: Path) -> str:
    return file.name.removesuffix(".zstd")


def parse_split_name(file: Path) -> SplitName:
    name = get_uncompressed_name(file)
    for pattern in SPLIT_NAME_PATTERNS:
        if match := re.fullmatch(pattern, name):
            return SplitName(match["name"] + match["suffix"], int(match["counter"]))
    return SplitName(f"unsplit {name}", 0)


def is_single_recording(files: list[Path]) -> bool:
    split_names = set(map(parse_split_name, files))
    return len(split_names) == len(files) and len({split_name.recording for split_name in split_names}) == 1


def is_bag(path: Path) -> bool:
    """A directory without metadata.yaml, as after a power loss, is a bag if it holds the files of one recording."""
    if not path.is_dir():
        return path.name.endswith(ROS1_SUFFIXES + ROS2_SUFFIXES)
    if (path / "metadata.yaml").exists():
        return True
    return is_single_recording(list_storage_files(path)) and not list_images(path)


def select_storage_files(directory: Path) -> list[Path]:
    """Return the storage files of the recording that metadata.yaml describes, or all of them if it names none.

    Nothing else is taken from metadata.yaml: its QoS profiles, counts and file list can disagree with the files.
    """
    files = list_storage_files(directory)
    try:
        metadata = read_yaml(directory / "metadata.yaml")
        listed = [Path(name) for name in metadata["rosbag2_bagfile_information"]["relative_file_paths"]]
    except (SalsError, OSError, KeyError, TypeError):
        if files:
            log.warning("%s has no readable metadata.yaml, so its recording may have been cut short", directory)
        return files
    listed_names = set(map(get_uncompressed_name, listed))
    selected = [file for file in files if get_uncompressed_name(file) in listed_names]
    recordings = {parse_split_name(file).recording for file in selected}
    related = [file for file in files if parse_split_name(file).recording in recordings]
    if is_single_recording(related):  # includes the files that were written after metadata.yaml
        selected = related
    missing = sorted(listed_names - set(map(get_uncompressed_name, selected)))
    if missing and files:
        log.warning("%s lacks %d file(s) that metadata.yaml lists, such as %s", directory, len(missing), missing[0])
    return selected or files


class Bag:
    """Ignores the bag's message definitions, which are often absent: the types that it reads have never changed."""

    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise SalsError(f"{path} does not exist")
        self.path = path
        self._files = [StorageFile(file) for file in (select_storage_files(path) if path.is_dir() else [path])]
        counts: Counter[Channel] = Counter()
        for file in self._files:
            counts.update(file.message_counts)
        damaged_files = [file for file in self._files if file.index_error]
        if not counts and len(damaged_files) == len(self._files):
            cause = damaged_files[0].index_error if damaged_files else "it has no .db3 or .mcap file"
            raise SalsError(f"{path} cannot be read as a bag: {cause}")
        for file in damaged_files:
            message_count = file.message_counts.total()
            log.warning("%s was cut short, not closed or damaged; recovered %d messages", file.path, message_count)
        self.topics: dict[str, tuple[str, int]] = {}  # the message type and count of each topic
        for (topic, message_type), count in counts.items():
            previous_type, previous_count = self.topics.get(topic, (message_type, 0))
            is_image = message_type in IMAGE_TYPES
            self.topics[topic] = (message_type if is_image else previous_type, previous_count + count)

    def list_topics(self, message_types: Collection[str]) -> list[str]:
        """Return the non-empty topics of `message_types`."""
        return [name for name, (message_type, count) in self.topics.items() if message_type in message_types and count]

    def select_topic(self, requested_topic: str, message_types: Collection[str], parameter: str) -> str:
        """Return the bag's spelling of `requested_topic`. `parameter` names the choice in errors."""
        choices = self.list_topics(message_types)
        for name in choices:
            if name.lstrip("/") == requested_topic.lstrip("/"):
                return name
        type_name = "images" if message_types == IMAGE_TYPES else f"{min(message_types).rpartition('/')[2]} messages"
        hint = f"set {parameter} to one of {', '.join(choices)}" if choices else "it has none on any topic"
        raise SalsError(f"{self.path} has no {type_name} on '{requested_topic}'; {hint}")

    def select_image_topic(self, requested_topic: str | None, parameter: str = "topic") -> str:
        """Return `requested_topic`. For None, return the only image topic, or the only one that is not depth."""
        choices = self.list_topics(IMAGE_TYPES)
        if not choices:
            raise SalsError(f"{self.path} holds no Image or CompressedImage messages")
        if requested_topic is not None:
            return self.select_topic(requested_topic, IMAGE_TYPES, parameter)
        matches = choices if len(choices) == 1 else [name for name in choices if not self.is_depth_topic(name)]
        if len(matches) != 1:
            raise SalsError(f"{self.path} has several image topics; set {parameter} to one of {', '.join(choices)}")
        return matches[0]

    def is_depth_topic(self, topic: str) -> bool:
        """Require both the name and the pixel format: thermal images have that format, and previews that name."""
        if "depth" not in topic.lower() or (message := self.read_first_message(topic)) is None:
            return False
        try:
            pixels, _ = decode_pixels(message)
        except SalsError:
            return False
        return pixels.ndim == 2 and pixels.itemsize > 1

    def read_first_message(self, topic: str) -> Any:
        """Return the first intact message on `topic`, or None."""
        return next((entry.message for entry in self.read_entries(topic) if entry.message), None)

    def read_messages(self, topic: str) -> Iterator[tuple[int, Any]]:
        """Yield the `stamp` and `message` of each entry."""
        return ((entry.stamp, entry.message) for entry in self.read_entries(topic))

    def read_entries(self, topic: str) -> Iterator[BagMessage]:
        for file in self._files:
            for record in file.read_records(topic):
                message = deserialize_record(record, file.is_ros1, self.topics[topic][0])
                header_stamp = to_nanoseconds(message.header.stamp) if hasattr(message, "header") else 0
                yield BagMessage(record.time, header_stamp or record.time, message)
