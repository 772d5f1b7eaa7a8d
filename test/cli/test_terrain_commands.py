"""The terrain in `sals run`, `sals eval bag` and the library."""

import csv
import json

import cv2
import numpy as np
import pytest
from rgbd_recordings import FRAME_COUNT, RIG, render_frames, write_rgbd_bag, write_rgbd_directory
from rosbags.highlevel import AnyReader

from sals_ros import Mask, Pipeline, Recogniser, SalsError, TerrainInputs, load_settings, open_recording
from sals_ros.io.bags.writer import DEFINITION_DIRECTORY

pytestmark = pytest.mark.slow

EXPECTED_WALKABLE = [True] * 4 + [False] * 2
SETTINGS = {"mode": "prompt", "look_far": 1.35}
OPTIONS = [f"--set={name}={value}" for name, value in SETTINGS.items()]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """A class store in which the gravel is walkable."""
    path = tmp_path_factory.mktemp("terrain") / "classes.sqlite3"
    mask = Mask.from_array(np.ones(RIG.camera.shape, bool))
    regions = [(frame.render_image(), mask) for frame in render_frames()[:2]]
    Recogniser(load_settings(store=str(path))).teach_regions("gravel", regions, "normal")
    return path


def read_terrains(directory):
    return [json.loads(line).get("terrain") for line in (directory / "results.jsonl").read_text().splitlines()]


def test_run_writes_the_terrain_of_a_bag(sals, store, tmp_path):
    arguments = ("run", write_rgbd_bag(tmp_path / "drive"), "--out", "out", "--store", store, *OPTIONS)
    assert "Walkable in 4 of 6 frames" in sals(*arguments, "--bag")
    terrains = read_terrains(tmp_path / "out")
    declarations = [line.split() for line in (DEFINITION_DIRECTORY / "Terrain.msg").read_text().splitlines()]
    assert terrains[0].keys() == {words[1] for words in declarations if words[0] != "#"}
    assert [terrain["walkable"] for terrain in terrains] == EXPECTED_WALKABLE
    assert [terrain["speed"] for terrain in terrains] == [0.3 * walkable for walkable in EXPECTED_WALKABLE]
    assert terrains[-1]["free_distance"] == pytest.approx(0.9, abs=0.15)
    assert cv2.VideoCapture(str(tmp_path / "out/terrain.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) == FRAME_COUNT
    with AnyReader([tmp_path / "out/bag"]) as reader:
        messages = {
            connection.topic: reader.deserialize(data, connection.msgtype) for connection, _, data in reader.messages()
        }
    assert messages["/sals/terrain"].reason == terrains[-1]["reason"]
    assert messages["/sals/ground/costmap"].header.frame_id == "odom"
    assert messages["/sals/ground/costmap"].data.max() == 100

    sals(*arguments)
    assert read_terrains(tmp_path / "out") == terrains
    sals(*arguments, "--no-terrain")
    assert read_terrains(tmp_path / "out") == [None] * FRAME_COUNT
    assert not (tmp_path / "out/terrain.mp4").exists()


def test_eval_scores_the_terrain_of_a_directory(sals, store, tmp_path):
    (tmp_path / "truth.csv").write_text("first_frame,last_frame,label\n0,2,walk\n3,5,Stop\n")
    dataset = write_rgbd_directory(tmp_path / "drive")
    output = sals("eval", "bag", dataset, "--terrain-truth", "truth.csv", "--out", "out", "--store", store, *OPTIONS)
    assert "1 missed hazards in 3 frames; 0 false stops in 3 frames" in output
    rows = list(csv.DictReader((tmp_path / "out/frames.csv").read_text().splitlines()))
    assert [row["terrain_walkable"] == "1" for row in rows] == EXPECTED_WALKABLE
    assert json.loads((tmp_path / "out/metrics.json").read_text())["terrain"]["missed_hazards"] == 1
    assert "Frame 3: <b>missed hazard</b>" in (tmp_path / "out/report.html").read_text()
    assert (tmp_path / "out/terrain.mp4").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run drive/images --terrain", "has no depth; set depth"),
        ("run drive --odom-topic /odom", "not a bag, so odom_topic does not apply"),
        ("run drive --depth-scale 0", "depth_scale cannot be 0"),
        ("run drive --no-terrain --poses drive/poses.txt", "--no-terrain contradicts"),
        ("eval bag drive/images", "--truth is missing"),
        ("eval bag drive --terrain-truth truth.csv", "line 2: label='floor' must be walk or stop"),
    ],
)
def test_invalid_options_are_rejected_before_any_output(sals, tmp_path, arguments, cause):
    write_rgbd_directory(tmp_path / "drive")
    (tmp_path / "truth.csv").write_text("frame,label\n0,floor\n")
    assert cause in sals(*arguments.split(), "--out", "out", status=1)
    assert not (tmp_path / "out").exists()


def test_ground_just_driven_over_becomes_walkable(tmp_path):
    settings = load_settings(store=str(tmp_path / "classes.sqlite3"), mode="prompt", look_far=0.6, look_width=0.6)
    pipeline = Pipeline(settings)
    with pytest.raises(SalsError, match="process frames with depth"):
        pipeline.label_ground("path")
    walkable = []
    for index, frame in open_recording(write_rgbd_bag(tmp_path / "drive"), terrain=TerrainInputs(), settings=settings):
        if index == 4:
            with pytest.raises(SalsError, match="no gait 'hop'"):
                pipeline.label_ground("path", "hop")
            pipeline.label_ground("path", "careful")
        pipeline.process(frame)
        walkable.append(pipeline.ground.terrain.walkable)
    assert walkable[:5] == [False] * 4 + [True]
