"""One storage file of a bag, read through its index or, where that fails, sequentially."""

import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rosbags import rosbag1, rosbag2

from sals_ros.io.bags.compression import DecompressedFile
from sals_ros.io.bags.recovery import Channel, Record, recover_records

log = logging.getLogger(__name__)
ROS1_SUFFIXES = (".bag", ".active")


class StorageFile:
    """`rosbags` raises arbitrary exception types on corrupt input, so any exception from it starts the recovery.

    `message_counts` has the number of messages on each channel. `index_error` is why the index is unusable, if it is.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.is_ros1 = path.suffix in ROS1_SUFFIXES
        self.message_counts: Counter[Channel] = Counter()
        self.index_error: str | None = None
        self._copy = DecompressedFile(path) if path.suffix == ".zstd" else None
        self._data_path = self._copy.path if self._copy else path
        self._channels: dict[int, Channel] = {}
        self._reported_topics: set[str] = set()
        write_ahead_log = Path(f"{path}-wal")
        if write_ahead_log.exists() and write_ahead_log.stat().st_size:
            self.index_error = "its write-ahead log is not merged"
        else:
            self._read_index()
        if self.index_error:
            self.message_counts = Counter(record.channel for record in recover_records(self._data_path, {}))

    def read_records(self, topic: str) -> Iterator[Record]:
        """Yield the readable records on `topic`. Warn once if the index lists more."""
        expected_count = sum(count for channel, count in self.message_counts.items() if channel.topic == topic)
        if not expected_count:
            return
        record_count = 0
        for record in self._read_recovered(topic) if self.index_error else self._read_indexed(topic):
            record_count += 1
            yield record
        if record_count < expected_count and topic not in self._reported_topics:
            self._reported_topics.add(topic)
            log.warning("%s is damaged: read %d of %d messages on %s", self.path, record_count, expected_count, topic)

    def _open_reader(self) -> Any:
        return rosbag1.Reader(self._data_path) if self.is_ros1 else rosbag2.Reader(self._data_path)

    def _read_index(self) -> None:
        try:
            with self._open_reader() as reader:
                for connection in reader.connections:
                    if not (isinstance(connection.topic, str) and isinstance(connection.msgtype, str)):
                        raise TypeError(f"topic id {connection.id} has no name or type")
                    channel = Channel(connection.topic, connection.msgtype)
                    self._channels[connection.id] = channel
                    self.message_counts[channel] += connection.msgcount
        except Exception as error:
            self.index_error = " ".join(str(error).split())[:200] or type(error).__name__

    def _read_indexed(self, topic: str) -> Iterator[Record]:
        yielded_times: Counter[int] = Counter()
        try:
            with self._open_reader() as reader:
                connections = [connection for connection in reader.connections if connection.topic == topic]
                for connection, time, data in reader.messages(connections):
                    if isinstance(time, int) and isinstance(data, bytes):  # SQLite does not enforce column types
                        yielded_times[time] += 1
                        yield Record(self._channels[connection.id], time, data)
        except Exception:
            for record in self._read_recovered(topic):
                if yielded_times[record.time]:
                    yielded_times[record.time] -= 1
                else:
                    yield record

    def _read_recovered(self, topic: str) -> Iterator[Record]:
        return (record for record in recover_records(self._data_path, self._channels) if record.channel.topic == topic)
