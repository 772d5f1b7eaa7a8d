"""Depth, calibration and poses from a bag."""

from dataclasses import replace

import numpy as np
import pytest
from rgbd_recordings import FRAME_COUNT, RIG, render_frames, write_rgbd_bag
from rosbags.convert import convert

from sals_ros.core.errors import SalsError
from sals_ros.core.settings import load_settings
from sals_ros.demo.messages import (
    CAMERA_FRAME,
    CAMERA_INFO_TOPIC,
    DEPTH_TOPIC,
    GROUND_FRAME,
    ODOM_TOPIC,
    build_tf_message,
)
from sals_ros.io.bags.cursor import TopicCursor
from sals_ros.io.bags.reader import Bag, BagMessage
from sals_ros.mapping.pose import Pose
from sals_ros.replay.inputs import TerrainInputs
from sals_ros.replay.rgbd_recording import detect_terrain_inputs, open_recording


def read_frames(path, settings=None, **inputs):
    recording = open_recording(path, terrain=TerrainInputs(**inputs), settings=load_settings(**settings or {}))
    return [frame for _, frame in recording]


def check_frames(frames):
    for frame, expected in zip(frames, render_frames(), strict=True):
        assert frame.error == ""
        assert frame.camera == RIG.camera
        np.testing.assert_allclose(frame.depth, expected.depth, atol=1e-3)
        for name in ("camera_pose", "odometry_pose"):
            np.testing.assert_allclose(getattr(frame, name).rotation, getattr(expected, name).rotation, atol=1e-6)
            np.testing.assert_allclose(getattr(frame, name).translation, getattr(expected, name).translation, atol=1e-6)


def test_topics_are_found_without_options(tmp_path):
    check_frames(read_frames(write_rgbd_bag(tmp_path / "bag")))


def test_ros1_bag_gives_the_same_frames(tmp_path):
    selection = {"exclude_topics": (), "include_topics": (), "exclude_msgtypes": (), "include_msgtypes": ()}
    convert([write_rgbd_bag(tmp_path / "bag")], tmp_path / "ros1.bag", "", 8, None, "file", None, None, **selection)
    check_frames(read_frames(tmp_path / "ros1.bag"))


def test_tf_is_interpolated_and_preferred_to_an_odometry_topic(tmp_path):
    def publish_tf(bag, frame, by_topic):
        by_topic[ODOM_TOPIC].pose.pose.position.x = 99
        body_pose = Pose.from_planar(z=0.2)
        bag.write("/tf_static", build_tf_message(bag, frame.stamp, "/base_link", GROUND_FRAME, body_pose.invert()))
        for offset in (-0.1, 0.3):
            pose = Pose.from_planar(offset) @ frame.odometry_pose @ body_pose
            bag.write("/tf", build_tf_message(bag, frame.stamp + round(offset * 1e9), "odom", "base_link", pose))

    path = write_rgbd_bag(tmp_path / "bag", publish_tf)
    check_frames(read_frames(path))
    assert read_frames(path, odom_topic="odom")[0].odometry_pose.translation[0] == 99


def test_hand_held_camera_is_located_in_a_world_frame(tmp_path):
    def publish_tf(bag, frame, by_topic):
        del by_topic[ODOM_TOPIC]
        pose = frame.odometry_pose @ frame.camera_pose
        by_topic["/tf"] = build_tf_message(bag, frame.stamp, "world", CAMERA_FRAME, pose)

    path = write_rgbd_bag(tmp_path / "bag", publish_tf)
    check_frames(read_frames(path, {"ground_frame": "world", "odom_frame": "world"}))


def test_aligned_depth_and_its_calibration_are_selected_among_several(tmp_path):
    def add_depth_camera(bag, frame, by_topic):
        header = bag.build_header(frame.stamp, "depth_optical_frame")
        by_topic["/camera/raw_depth/compressedDepth"] = replace(by_topic[DEPTH_TOPIC], header=header)
        by_topic["/camera/raw_depth/camera_info"] = replace(by_topic[CAMERA_INFO_TOPIC], header=header, width=1)

    path = write_rgbd_bag(tmp_path / "bag", add_depth_camera)
    check_frames(read_frames(path))
    with pytest.raises(SalsError, match=r"not aligned .* 'depth_optical_frame' .* depth_is_aligned"):
        read_frames(path, depth_topic="/camera/raw_depth/compressedDepth")


@pytest.mark.parametrize(
    ("topic", "parameter"),
    [(DEPTH_TOPIC, "depth_topic"), (CAMERA_INFO_TOPIC, "camera_info_topic"), (ODOM_TOPIC, "odom_topic")],
)
def test_ambiguous_topic_must_be_named(tmp_path, caplog, topic, parameter):
    path = write_rgbd_bag(tmp_path / "bag", lambda _, __, by_topic: by_topic.update({f"{topic}_2": by_topic[topic]}))
    with pytest.raises(SalsError, match=f"several .* set {parameter} to one of {topic}, {topic}_2"):
        read_frames(path)
    check_frames(read_frames(path, **{parameter: topic}))
    assert not detect_terrain_inputs(open_recording(path), load_settings()).has_depth
    assert f"without terrain: {path} has several" in caplog.text


@pytest.mark.parametrize(("topic", "cause"), [(DEPTH_TOPIC, "depth is unmatched"), (ODOM_TOPIC, "/odom: the nearest")])
def test_gap_in_a_topic_is_the_error_of_its_frames(tmp_path, topic, cause):
    def drop_messages(_, frame, by_topic):
        if frame.stamp in [expected.stamp for expected in render_frames()[2:4]]:
            del by_topic[topic]

    frames = read_frames(write_rgbd_bag(tmp_path / "bag", drop_messages))
    assert [cause in frame.error for frame in frames] == [index in (2, 3) for index in range(FRAME_COUNT)]


@pytest.mark.parametrize(
    ("settings", "inputs", "cause"),
    [
        ({"ground_frame": "base"}, {}, "no transform from 'base' .*ancestors are base_footprint.*camera_height"),
        ({}, {"odom_topic": "/wheels"}, "no Odometry messages on '/wheels'; set odom_topic to one of /odom"),
        ({}, {"depth": "depth", "depth_topic": DEPTH_TOPIC}, "depth and depth_topic are both given"),
        ({}, {"depth_topic": "/camera/color/compressed"}, "depth must be 16UC1"),
    ],
)
def test_invalid_input_is_rejected_when_the_bag_is_opened(tmp_path, settings, inputs, cause):
    with pytest.raises(SalsError, match=cause):
        read_frames(write_rgbd_bag(tmp_path / "bag"), settings, **inputs)


def test_cursor_follows_stamps_that_restart_and_ignores_an_outlier(tmp_path, monkeypatch):
    stamps = [50, 51, 9999, 53, 0, 1, 2]
    entries = [BagMessage(index * 10**8, stamp * 10**8, index) for index, stamp in enumerate(stamps)]
    bag = Bag(write_rgbd_bag(tmp_path / "bag"))
    monkeypatch.setattr(bag, "read_entries", lambda _: iter(entries))
    cursor = TopicCursor(bag, DEPTH_TOPIC)
    expected = [entry for entry in entries if entry.message != 2]
    assert [cursor.find_nearest(entry.stamp, entry.record_time) for entry in expected] == expected
