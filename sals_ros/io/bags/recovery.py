"""Sequential reading of storage files that are truncated or corrupt, for which `rosbags` has no usable index."""

import bz2
import io
import sqlite3
import struct
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

import lz4.frame
import zstandard
from mcap import exceptions, records, stream_reader

from sals_ros.io.bags.compression import MAX_RECORD_BYTES

ROS1_MAGIC = b"#ROSBAG V2.0\n"
ROS1_MESSAGE = b"\x02"
ROS1_CHUNK = b"\x05"
ROS1_CONNECTION = b"\x07"
# MemoryError and OverflowError come from corrupt length fields.
PARSE_ERRORS = (
    *(exceptions.McapError, sqlite3.Error, struct.error, zstandard.ZstdError),
    *(EOFError, KeyError, MemoryError, OSError, OverflowError, RuntimeError, ValueError),
)


class Channel(NamedTuple):
    topic: str
    message_type: str


class Record(NamedTuple):
    channel: Channel
    time: int  # nanoseconds
    data: bytes


def recover_records(path: Path, known_channels: Mapping[int, Channel]) -> Iterator[Record]:
    """Yield the records in file order. Skip a corrupt chunk or row, and stop where the next one cannot be located.

    `known_channels` maps ids to the channels that the index lists, since their definitions may be in a corrupt chunk.
    """
    with suppress(*PARSE_ERRORS):
        if path.suffix == ".db3":
            yield from read_sqlite_records(path)
            return
        with path.open("rb") as stream:
            if path.suffix == ".mcap":
                yield from read_mcap_records(stream, dict(known_channels))
            elif stream.read(len(ROS1_MAGIC)) == ROS1_MAGIC:
                yield from read_ros1_records(stream, dict(known_channels))


def read_sqlite_records(path: Path) -> Iterator[Record]:
    """The last messages may be in a write-ahead log beside the file."""
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?{mode}", uri=True)) as connection:
        connection.execute("PRAGMA writable_schema = ON")  # makes SQLite accept a file shorter than its header says
        topic_rows = connection.execute("SELECT id, name, type FROM topics")
        channels = {topic_id: Channel(str(name), str(message_type)) for topic_id, name, message_type in topic_rows}
        row_id = -1
        # One query per row, because a cursor reads a row ahead and would lose the last intact one.
        while row := connection.execute(
            "SELECT id FROM messages WHERE id > ? ORDER BY id LIMIT 1", (row_id,)
        ).fetchone():
            if not isinstance(row[0], int) or row[0] <= row_id:  # a corrupt B-tree would cause an infinite loop
                return
            row_id = row[0]
            with suppress(*PARSE_ERRORS):
                query = "SELECT topic_id, timestamp, data FROM messages WHERE id = ?"
                match connection.execute(query, (row_id,)).fetchone():
                    case (topic_id, int(time), bytes(data)):
                        yield Record(channels[topic_id], time, data)


def read_mcap_records(stream: BinaryIO, channels: dict[int, Channel]) -> Iterator[Record]:
    schema_names = {}
    for outer in stream_reader.StreamReader(stream, emit_chunks=True, record_size_limit=MAX_RECORD_BYTES).records:
        for record in read_mcap_chunk(outer) if isinstance(outer, records.Chunk) else [outer]:
            if isinstance(record, records.Schema):
                schema_names[record.id] = record.name
            elif isinstance(record, records.Channel):
                channels.setdefault(record.id, Channel(record.topic, schema_names.get(record.schema_id, "")))
            elif isinstance(record, records.Message) and record.channel_id in channels:
                yield Record(channels[record.channel_id], record.log_time, record.data)


def read_mcap_chunk(chunk: records.Chunk) -> list[records.McapRecord]:
    """Return the records in `chunk`, or none if it is corrupt."""
    if chunk.uncompressed_size <= MAX_RECORD_BYTES:
        with suppress(*PARSE_ERRORS):
            return stream_reader.breakup_chunk(chunk, validate_crc=True)
    return []


def read_ros1_records(stream: BinaryIO, channels: dict[int, Channel]) -> Iterator[Record]:
    while header_size := stream.read(4):
        header = parse_ros1_fields(read_sized(stream, header_size))
        data_size = stream.read(4)
        operation = header[b"op"]
        if operation == ROS1_CHUNK and header[b"compression"] == b"none":
            continue  # its records follow as top-level records do, even if the chunk was never closed
        data = read_sized(stream, data_size)
        with suppress(*PARSE_ERRORS):
            if operation == ROS1_CHUNK:
                decompressor = (
                    bz2.BZ2Decompressor if header[b"compression"] == b"bz2" else lz4.frame.LZ4FrameDecompressor
                )
                (size,) = struct.unpack("<I", header[b"size"])
                content = decompressor().decompress(data, min(size, MAX_RECORD_BYTES))
                yield from read_ros1_records(io.BytesIO(content), channels)
            elif operation == ROS1_CONNECTION:
                message_type = parse_ros1_fields(data)[b"type"].decode().replace("/", "/msg/")
                channel = Channel(header[b"topic"].decode(), message_type)
                channels.setdefault(int.from_bytes(header[b"conn"], "little"), channel)
            elif operation == ROS1_MESSAGE:
                seconds, nanoseconds = struct.unpack("<II", header[b"time"])
                yield Record(channels[int.from_bytes(header[b"conn"], "little")], seconds * 10**9 + nanoseconds, data)


def parse_ros1_fields(block: bytes) -> dict[bytes, bytes]:
    stream = io.BytesIO(block)
    fields = {}
    while size := stream.read(4):
        name, _, value = read_sized(stream, size).partition(b"=")
        fields[name] = value
    return fields


def read_sized(stream: BinaryIO, packed_size: bytes) -> bytes:
    """Read the number of bytes that the little-endian uint32 `packed_size` gives."""
    (size,) = struct.unpack("<I", packed_size)
    if size > MAX_RECORD_BYTES or len(data := stream.read(size)) < size:
        raise ValueError(f"a record of {size} bytes is truncated or too large")
    return data
