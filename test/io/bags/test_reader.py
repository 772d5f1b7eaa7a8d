"""Bags as recorders write them: split, compressed, with inconsistent metadata or with local damage."""

import gc
import sqlite3
import struct
from contextlib import closing

import cv2
import numpy as np
import pytest
import yaml
import zstandard
from fuzzing import write_ros1_bag, write_ros2_bag
from mcap.reader import make_reader
from mcap.writer import Writer as McapWriter
from rosbags import rosbag1
from rosbags.rosbag2 import StoragePlugin

from sals_ros.core.errors import SalsError
from sals_ros.io.bags.reader import is_bag
from sals_ros.io.recording import open_recording

IMAGES = np.random.default_rng(0).integers(0, 256, (4, 24, 32, 3), np.uint8)


@pytest.fixture(autouse=True)
def copy_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache/sals_ros/decompressed_bags"


def read_images(path):
    return [frame.image for _, frame in open_recording(path)]


def update_metadata(directory, **fields):
    path = directory / "metadata.yaml"
    metadata = yaml.safe_load(path.read_text())
    metadata["rosbag2_bagfile_information"].update(fields)
    path.write_text(yaml.safe_dump(metadata))


def write_compressed_bag(directory, plugin=StoragePlugin.MCAP):
    file = write_ros2_bag(directory, IMAGES, plugin)
    (directory / f"{file.name}.zstd").write_bytes(zstandard.compress(file.read_bytes()))
    file.unlink()
    update_metadata(
        directory, compression_mode="FILE", compression_format="zstd", relative_file_paths=[f"{file.name}.zstd"]
    )
    return directory


def write_split_bag(tmp_path, names):
    """Write one image to each of the MCAP files `names`, without metadata.yaml."""
    directory = tmp_path / "walk"
    directory.mkdir()
    for index, name in enumerate(names):
        write_ros2_bag(tmp_path / f"part{index}", IMAGES[[index]], StoragePlugin.MCAP).rename(directory / name)
    return directory


def test_fields_appended_by_the_realsense_sdk_are_ignored(tmp_path):
    bag = write_ros1_bag(tmp_path / "viewer.bag", IMAGES, suffix=struct.pack("<f", 0.001))
    np.testing.assert_array_equal(read_images(bag), IMAGES)


def test_the_realsense_sdk_name_for_yuy2_is_accepted(tmp_path):
    yuy2 = cv2.cvtColor(IMAGES[0], cv2.COLOR_RGB2YUV_YUY2)
    bag = write_ros1_bag(tmp_path / "viewer.bag", [yuy2], encoding="YUYV")
    np.testing.assert_array_equal(read_images(bag), [cv2.cvtColor(yuy2, cv2.COLOR_YUV2RGB_YUY2)])


@pytest.mark.parametrize("template", ["walk_{0}.mcap", "{0}_walk_2_2026_05_30-09_{0:02}_30.mcap"])
def test_split_files_without_metadata_are_read_in_counter_order(template, tmp_path):
    bag = write_split_bag(tmp_path, [template.format(counter) for counter in (8, 9, 10, 11)])
    np.testing.assert_array_equal(read_images(bag), IMAGES)


@pytest.mark.parametrize("other_name", ["1_trot_2026_05_30-09_11_30.mcap", "0_walk_2026_06_01-09_10_30.mcap"])
def test_files_of_two_recordings_are_not_one_bag(other_name, tmp_path):
    assert not is_bag(write_split_bag(tmp_path, ["0_walk_2026_05_30-09_10_30.mcap", other_name]))


def test_metadata_selects_the_recording_and_missing_files_are_reported(tmp_path, caplog):
    bag = write_split_bag(tmp_path, ["walk_0.mcap", "walk_2.mcap", "walk.mcap", "other_0.mcap"])
    (bag / "metadata.yaml").write_text("rosbag2_bagfile_information: {relative_file_paths: [walk_0.mcap, walk_1.mcap]}")
    np.testing.assert_array_equal(read_images(bag), IMAGES[:2])
    assert "walk_1.mcap" in caplog.text


def test_qos_that_differs_from_the_metadata_does_not_hide_a_topic(tmp_path, caplog):
    file = write_ros2_bag(tmp_path / "bag", IMAGES, StoragePlugin.SQLITE3)
    profile = {"history": 1, "depth": 5, "reliability": 2, "durability": 2, "liveliness": 1}
    profile |= {name: {"sec": 0, "nsec": 0} for name in ("deadline", "lifespan", "liveliness_lease_duration")}
    profile["avoid_ros_namespace_conventions"] = False
    with closing(sqlite3.connect(file, isolation_level=None)) as connection:
        connection.execute("UPDATE topics SET offered_qos_profiles = ?", (yaml.safe_dump([profile]),))
    np.testing.assert_array_equal(read_images(file.parent), IMAGES)
    assert not caplog.text


@pytest.mark.parametrize("plugin", StoragePlugin)
def test_a_compressed_bag_is_decompressed_once(plugin, tmp_path, copy_directory, caplog):
    bag = write_compressed_bag(tmp_path / "bag", plugin)
    recording = open_recording(bag)
    next(bag.glob("*.zstd")).unlink()
    recording.read_first_frame()
    np.testing.assert_array_equal([frame.image for _, frame in recording], IMAGES)
    assert len(list(copy_directory.iterdir())) == 1
    assert not caplog.text


def test_the_decompressed_copy_is_deleted_with_the_recording(tmp_path, copy_directory):
    read_images(write_compressed_bag(tmp_path / "bag"))
    gc.collect()
    assert not list(copy_directory.iterdir())


def test_only_unlocked_copies_are_deleted_as_stale(tmp_path, copy_directory):
    bag = write_compressed_bag(tmp_path / "bag")
    recording = open_recording(bag)
    stale_directory = copy_directory / "stale"
    stale_directory.mkdir()
    (stale_directory / "lock").touch()
    open_recording(bag)
    assert not stale_directory.exists()
    assert len(list(recording)) == len(IMAGES)


def test_an_unwritable_cache_directory_is_reported(tmp_path):
    (tmp_path / "cache").touch()
    with pytest.raises(SalsError, match="cannot be decompressed into"):
        open_recording(write_compressed_bag(tmp_path / "bag"))


@pytest.mark.parametrize("chunk_index", [0, 1])
def test_a_corrupt_ros1_chunk_loses_only_its_own_messages(chunk_index, tmp_path, caplog):
    bag = write_ros1_bag(tmp_path / "walk.bag", IMAGES, rosbag1.Writer.CompressionFormat.BZ2)
    with rosbag1.Reader(bag) as reader:
        offset = list(reader.chunks.values())[chunk_index].datapos
    with bag.open("r+b") as stream:
        stream.seek(offset + 100)
        stream.write(bytes(50))
    np.testing.assert_array_equal(read_images(bag), np.delete(IMAGES, chunk_index, axis=0))
    assert "read 3 of 4 messages" in caplog.text


@pytest.mark.parametrize("chunk_index", [0, 1])
def test_a_corrupt_mcap_chunk_loses_only_its_own_messages(chunk_index, tmp_path, caplog):
    source = write_ros2_bag(tmp_path / "source", IMAGES, StoragePlugin.MCAP)
    bag = tmp_path / "walk.mcap"
    with source.open("rb") as source_stream, bag.open("w+b") as stream:
        writer = McapWriter(stream, chunk_size=2000)
        writer.start("ros2")
        schema_id = writer.register_schema("sensor_msgs/msg/CompressedImage", "ros2msg", b"")
        channel_id = writer.register_channel("/camera", "cdr", schema_id)
        for _, _, message in make_reader(source_stream).iter_messages():
            writer.add_message(channel_id, message.log_time, message.data, message.log_time)
        writer.finish()
        stream.seek(0)
        stream.seek(make_reader(stream).get_summary().chunk_indexes[chunk_index].chunk_start_offset + 500)
        stream.write(bytes(50))
    np.testing.assert_array_equal(read_images(bag), np.delete(IMAGES, chunk_index, axis=0))
    assert "read 3 of 4 messages" in caplog.text
