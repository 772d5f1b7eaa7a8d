"""`sals run`."""

import json
import shutil

import cv2
import numpy as np
import pytest
from recordings import SCENES
from rosbags.highlevel import AnyReader
from scenes import load_photo, render_scene, save_image, write_bag

from sals_ros.core.mask import Mask
from sals_ros.io.rle import decode_rle

pytestmark = pytest.mark.slow


@pytest.fixture
def short_bag(tmp_path):
    return write_bag(tmp_path / "short", {"/camera": [(5 + index, "camera", SCENES[index][0]) for index in range(2)]})


def test_prompted_objects_are_tracked_and_classified(sals, tmp_path):
    clip = [render_scene(("chelsea", 150 + 10 * step, 240), ("coffee", 480, 240), radius=90) for step in range(6)]
    for step, (image, _) in enumerate(clip):
        save_image(tmp_path / f"clip/{step}.png", image)
    save_image(tmp_path / "first_mask.png", clip[0][1][0].to_array().view(np.uint8))
    sals("teach", "cat", save_image(tmp_path / "cat.jpg", load_photo("chelsea")))
    sals("run", "clip", "--out", "out", "--box", "388,148,572,332", "--mask", "first_mask.png")
    results = list(map(json.loads, (tmp_path / "out/results.jsonl").read_text().splitlines()))
    expected_mask = clip[-1][1][0]
    assert [result["frame"] for result in results] == list(range(6))
    for result in results:
        assert result["ms"] > 0
        assert [(seen["track_id"], seen["label"]) for seen in result["objects"]] == [(1, None), (2, "cat")]
    np.testing.assert_allclose(results[-1]["objects"][1]["box"], expected_mask.box, atol=4)
    assert Mask.from_array(cv2.imread(str(tmp_path / "out/masks/000005.png"), 0) == 2).iou(expected_mask) > 0.9
    assert cv2.VideoCapture(str(tmp_path / "out/overlay.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) == 6


def test_a_shorter_run_removes_the_earlier_masks(sals, short_bag, tmp_path):
    sals("run", short_bag, "--out", "out", "--set", "mode=prompt")
    sals("run", save_image(tmp_path / "cat.jpg", load_photo("chelsea")), "--out", "out", "--set", "mode=prompt")
    assert [path.name for path in (tmp_path / "out/masks").iterdir()] == ["000000.png"]


def test_the_results_bag_is_readable_after_a_rerun(sals, short_bag, tmp_path):
    for _ in range(2):
        sals("run", short_bag, "--out", "out", "--bag")
    with AnyReader([tmp_path / "out/bag"]) as reader:
        records = [
            (connection, data) for connection, _, data in reader.messages() if connection.topic == "/sals/objects"
        ]
        results = [reader.deserialize(data, connection.msgtype) for connection, data in records]
    assert [(result.header.stamp.sec, result.header.frame_id) for result in results] == [(5, "camera"), (6, "camera")]
    assert decode_rle(results[1].objects[0].mask.counts, (240, 320)).iou(SCENES[1][1][0]) > 0.9


def test_an_unrelated_bag_is_not_overwritten(sals, short_bag, tmp_path):
    shutil.copytree(short_bag, tmp_path / "out/bag")
    assert "would be overwritten" in sals("run", short_bag, "--out", "out", "--bag", status=1)
