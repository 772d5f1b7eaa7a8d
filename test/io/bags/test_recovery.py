"""Recordings truncated by a power loss."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
import zstandard
from rosbags import rosbag1
from rosbags.rosbag2 import StoragePlugin
from rosbags.typesys import Stores, get_typestore
from scenes import write_bag

from sals_ros.core.errors import SalsError
from sals_ros.io.recording import open_recording

IMAGES = np.random.default_rng(0).integers(0, 256, (40, 200, 300, 3), np.uint8)


def write_ros2_bag(directory, plugin=StoragePlugin.SQLITE3):
    write_bag(
        directory / "bag", {"/camera": [(1 + i, "", image) for i, image in enumerate(IMAGES)]}, storage_plugin=plugin
    )
    (directory / "bag/metadata.yaml").unlink()
    return directory / "bag", next((directory / "bag").iterdir())


def write_ros1_bag(directory, compression=None):
    types = get_typestore(Stores.ROS1_NOETIC)
    writer = rosbag1.Writer(path := directory / "walk.bag.active")
    if compression:
        writer.set_compression(compression)
    with writer:
        topic = writer.add_connection("/camera", message_type := "sensor_msgs/msg/Image", typestore=types)
        for i, image in enumerate(IMAGES):
            header = types.types["std_msgs/msg/Header"](i, types.types["builtin_interfaces/msg/Time"](1 + i, 0), "")
            message = types.types[message_type](header, 200, 300, "rgb8", 0, 900, image.ravel())
            writer.write(topic, (1 + i) * 10**9, types.serialize_ros1(message, message_type))
    return path, path


@pytest.mark.parametrize(
    ("write", "min_frame_count"),
    [
        (write_ros2_bag, 23),
        (lambda directory: write_ros2_bag(directory, StoragePlugin.MCAP), 18),  # an unfinished chunk is lost
        (write_ros1_bag, 23),
        (lambda directory: write_ros1_bag(directory, rosbag1.Writer.CompressionFormat.LZ4), 18),
    ],
)
@pytest.mark.parametrize("zero_count", [0, 50_000])
def test_a_truncated_bag_yields_its_complete_frames(write, min_frame_count, zero_count, tmp_path, caplog):
    bag, file = write(tmp_path)
    file.write_bytes(truncated_content := file.read_bytes()[: file.stat().st_size * 6 // 10] + bytes(zero_count))
    frames = [frame.image for _, frame in open_recording(bag)]
    assert np.array_equal(frames[:min_frame_count], IMAGES[:min_frame_count])
    assert len(frames) <= 24
    assert "cut short" in caplog.text
    assert file.read_bytes() == truncated_content


def test_frames_still_in_the_write_ahead_log_are_read(tmp_path):
    bag, file = write_ros2_bag(tmp_path)
    with closing(sqlite3.connect(file, isolation_level=None)) as recorder:
        recorder.executescript("PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0")
        recorder.execute("INSERT INTO messages SELECT id + 40, topic_id, timestamp + 1e11, data FROM messages")
        shutil.copytree(bag, tmp_path / "after")
    assert len(list(open_recording(tmp_path / "after"))) == 80


@pytest.mark.parametrize("plugin", StoragePlugin)
def test_compressed_and_uncompressed_parts_are_both_read(plugin, tmp_path):
    bag, file = write_ros2_bag(tmp_path, plugin)
    compressed = zstandard.compress(file.read_bytes())
    (bag / f"walk_0{file.suffix}.zstd").write_bytes(compressed)
    (bag / f"walk_1{file.suffix}.zstd").write_bytes(compressed[:1000])  # its compression was interrupted
    file.rename(bag / f"walk_1{file.suffix}")
    assert np.array_equal([frame.image for _, frame in open_recording(bag)], [*IMAGES, *IMAGES])


def test_messages_that_were_compressed_one_by_one_are_read_without_the_metadata(tmp_path):
    bag, file = write_ros2_bag(tmp_path)
    with closing(sqlite3.connect(file, isolation_level=None)) as recorder:
        recorder.create_function("packed", 1, zstandard.compress)
        recorder.execute("UPDATE messages SET data = packed(data)")
    assert np.array_equal([frame.image for _, frame in open_recording(bag)], IMAGES)


def test_every_public_bag_is_read_or_refused_with_the_true_cause(data):
    causes = {"rosbag2_": "holds no Image", "alltypes": "several image topics", "ctu_raw": "several image topics"}
    causes["ctu_compressed.bag"] = "several image topics; set topic to one of /"
    for bag in [*(data / "ros_bags/ros1").iterdir(), *(data / "ros_bags/ros2").iterdir()]:
        if cause := next((cause for start, cause in causes.items() if bag.name.startswith(start)), None):
            with pytest.raises(SalsError, match=cause):
                open_recording(bag)
        else:
            assert len(list(recording := open_recording(bag))) == recording.frame_count > 0
