"""Opening of image directories and bags as recordings."""

import csv

import cv2
import numpy as np
import pytest
from PIL import Image
from scenes import save_image

from sals_ros.core.errors import SalsError
from sals_ros.demo import scene as demo_scene
from sals_ros.io.bags.reader import Bag
from sals_ros.io.message_decoding import decode_pixels
from sals_ros.io.recording import open_recording

EXPECTED_BAG_ERRORS = {  # by file name prefix
    "rosbag2_": "holds no Image",
    "ctu_raw": "set topic to one of /spot",
    "ctu_compressed.": "set topic to one of",
}


def test_directory_is_read_in_natural_order_without_broken_and_hidden_files(tmp_path, caplog):
    for number in (10, 2, 1):
        save_image(tmp_path / f"früh {number}.PNG", np.full((8, 8, 3), number, np.uint8))
    for name in ("früh 3.png", "früh 4.png", "._früh 1.PNG", "notes.txt"):
        (tmp_path / name).write_text("not an image")
    assert [(index, frame.image[0, 0, 0]) for index, frame in open_recording(tmp_path)] == [(0, 1), (1, 2), (4, 10)]
    assert "früh 3.png, früh 4.png" in caplog.text


@pytest.mark.parametrize(
    ("stems", "rate", "expected_milliseconds"),
    [(["3.85", "3.9", "4.0"], None, [3850, 3900, 4000]), (["9", "10"], 4, [0, 250]), (["9", "10"], None, [0, 33])],
)
def test_directory_order_and_stamps(tmp_path, stems, rate, expected_milliseconds):
    for stem in stems:
        Image.new("L", (4, 4)).save(tmp_path / f"{stem}.png")
    recording = open_recording(tmp_path, rate=rate)
    assert recording.stems == stems
    assert [frame.stamp // 10**6 for _, frame in recording] == expected_milliseconds


@pytest.mark.parametrize("rate", [0, -1, float("nan")])
def test_invalid_rate_is_rejected(tmp_path, rate):
    with pytest.raises(SalsError, match="rate must be"):
        open_recording(tmp_path, rate=rate)


def test_missing_path_is_rejected(tmp_path):
    with pytest.raises(SalsError, match="does not exist"):
        open_recording(tmp_path / "missing")


def test_error_for_an_empty_directory_lists_subdirectories_with_images(tmp_path):
    save_image(tmp_path / "rgb" / "0.jpg", np.zeros((8, 8, 3), np.uint8))
    with pytest.raises(SalsError, match=r"these subdirectories do: .*rgb"):
        open_recording(tmp_path)


def test_topic_is_rejected_for_a_directory(tmp_path):
    with pytest.raises(SalsError, match="topic='/camera' does not apply"):
        open_recording(tmp_path, "/camera")


@pytest.mark.parametrize(
    ("name", "cause"),
    [("a.mp4", "not a video"), *((f"a.{suffix}", "cannot be read as a bag") for suffix in ("bag", "mcap", "db3"))],
)
def test_file_with_invalid_content_is_rejected(tmp_path, name, cause):
    (tmp_path / name).write_text("neither a video nor a bag")
    with pytest.raises(SalsError, match=cause):
        open_recording(tmp_path / name)


def test_demo_bag_contains_color_depth_and_ground_truth(tmp_path):
    list(demo_scene.write_walk(tmp_path / "walk", tmp_path / "truth.csv", 3))
    expected = demo_scene.render_frame(2)
    *_, (index, frame) = open_recording(tmp_path / "walk", demo_scene.COLOR_TOPIC)
    assert index == 2
    assert frame.stamp == expected.stamp
    assert np.abs(frame.image.astype(int) - expected.image).mean() < 2
    _, depth_message = next(Bag(tmp_path / "walk").read_messages(demo_scene.DEPTH_TOPIC))
    depth, _ = decode_pixels(depth_message)
    assert depth[240, 320] == pytest.approx(900 / np.sin(np.radians(55)), abs=1)
    rows = list(csv.reader((tmp_path / "truth.csv").read_text().splitlines()))
    assert rows[:2] == [["frame", "label"], ["0", "brick"]]


@pytest.mark.slow
def test_real_raw_and_compressed_bags_match(data):
    raw_path = data / "ros_bags/ros1/ctu_raw.bag"
    compressed_path = data / "ros_bags/ros1/ctu_compressed.bag"
    topics = Bag(raw_path).topics
    assert len(topics) == 4
    for topic in topics:
        raw_image = open_recording(raw_path, topic).read_first_frame().image
        compressed_image = open_recording(compressed_path, f"{topic}/compressed").read_first_frame().image
        difference = cv2.blur(raw_image, (5, 5)).astype(int) - cv2.blur(compressed_image, (5, 5))  # JPEG removes noise
        assert np.abs(difference).mean() < 3


@pytest.mark.slow
def test_real_bags_are_read_or_rejected_with_their_cause(data):
    for path in [*(data / "ros_bags/ros1").iterdir(), *(data / "ros_bags/ros2").iterdir()]:
        causes = [cause for prefix, cause in EXPECTED_BAG_ERRORS.items() if path.name.startswith(prefix)]
        if "alltypes" in path.name:
            topic = next(name for name, (type_name, _) in Bag(path).topics.items() if type_name.endswith("/Image"))
            with pytest.raises(SalsError, match=r"no readable frame: .* needs 921600 bytes"):
                list(open_recording(path, topic))
        elif causes:
            with pytest.raises(SalsError, match=causes[0]):
                open_recording(path)
        else:
            recording = open_recording(path)
            assert recording.frame_count > 0
            assert len(list(recording)) == recording.frame_count
