"""Teaching a sensor from a bag: pairing, alignment and the two teachers."""

import json
import shutil

import numpy as np
import pytest
from rooms import render_room
from scenes import load_photo, render_scene, write_bag

from sals_ros.io.bags.reader import Bag
from sals_ros.segmentation.drmn.model_file import DrmnModel
from sals_ros.segmentation.drmn.training.bag_pairing import pair_messages
from sals_ros.segmentation.drmn.training.teachers import ClassTeacher

LEARN = ("drmn", "learn", "model", "--sensor", "thermal", "--bag", "bag", "--topic", "/ir", "--teacher-topic", "/color")


def write_rooms_bag(path, stamp_offset=0.01, frame_id="camera", thermal_slice=np.s_[:]):
    rooms = [(1 + seed, render_room(seed)) for seed in range(12)]
    color = [(stamp, "camera", room["colour"]) for stamp, room in rooms]
    thermal = [(stamp + stamp_offset, frame_id, room["thermal"][thermal_slice]) for stamp, room in rooms]
    write_bag(path, {"/color": color, "/ir": thermal})


@pytest.mark.slow
def test_a_sensor_learns_from_another_through_a_homography(sals, rooms, tmp_path):
    model_path = shutil.copyfile(rooms / "model.safetensors", tmp_path / "model")
    write_rooms_bag(tmp_path / "bag", frame_id="ir", thermal_slice=np.s_[:, ::-1])
    (tmp_path / "mirror.txt").write_text("[[-1, 0, 127],\n [0, 1, 0],\n [0, 0, 1]]  # from numpy\n")
    torch_only = ("--set", "accelerate=false")
    schedule = ("--size", 64, "--epochs", 6, "--batch", 4)
    sals(*LEARN, "--teacher-sensor", "colour", "--homography", "mirror.txt", *schedule, *torch_only)
    dataset = ("--images", rooms / "val/thermal", "--labels", rooms / "val/labels", "--ignore-id", 0)
    assert (
        json.loads(sals("drmn", "eval", "model", "--sensor", "thermal", *dataset, *torch_only, "--json"))["miou"] > 70
    )
    model = DrmnModel.open(model_path)
    assert model.get_sensor("thermal").classes == model.get_sensor("colour").classes


@pytest.mark.parametrize(
    ("bag_options", "options", "cause"),
    [
        ({"stamp_offset": 0.3}, [], "cannot be paired: their nearest stamps are 0.30 s apart"),
        ({"frame_id": "ir"}, [], "not aligned: their frames are 'camera' and 'ir'"),
        ({"thermal_slice": np.s_[:50]}, ["--homography", "aligned"], "not aligned: 128x96 against 128x50"),
        ({}, ["--homography", "far.txt"], "outside the sensor's"),
        ({}, ["--teacher-topic", "/rgb"], "set teacher_topic to one of /color, /ir"),
        ({}, ["--teacher-sensor", "colour"], "the model is new"),
        ({}, [], "holds no classes"),
        ({}, ["--extrinsics", "far.txt"], "--extrinsics needs --depth-topic"),
        ({}, ["--homography", "aligned", "--depth-topic", "/ir"], "give one of them"),
        ({}, ["--depth-topic", "/ir"], "needs one CameraInfo topic with the frame_id of /color"),
    ],
)
def test_unusable_streams_are_refused_with_the_cause(sals, tmp_path, bag_options, options, cause):
    (tmp_path / "far.txt").write_text("1 0 900 0 1 0 0 0 1")
    write_rooms_bag(tmp_path / "bag", **bag_options)
    assert cause in sals(*LEARN, *options, status=1)
    assert not (tmp_path / "model").exists()


def test_a_fast_stream_is_paired_by_its_nearest_frames(tmp_path):
    image = load_photo("coins")[:2, :2]
    fast = [(1 + index / 100, "", image) for index in range(100)]
    slow = [(1.002 + index / 5, "", image) for index in range(5)]
    bag = Bag(write_bag(tmp_path / "bag", {"/fast": fast, "/slow": slow}))
    assert pair_messages(bag, "/fast", "/slow", 9) == [(20 * index, index) for index in range(5)]
    assert pair_messages(bag, "/slow", "/fast", 3) == [(0, 0), (2, 40), (4, 80)]


@pytest.mark.slow
def test_the_class_teacher_labels_only_taught_classes(recogniser, settings):
    recogniser.teach("cat", [load_photo("chelsea")])
    recogniser.teach("gravel", [load_photo("gravel")])
    image, (cat, cup) = render_scene(("chelsea", 160, 240), ("coffee", 480, 240), radius=110)
    teacher = ClassTeacher(settings)
    labels = teacher((image, "rgb8"))
    assert teacher.classes == ["unknown", "cat", "gravel"]
    assert (labels[:80] == 2).mean() > 0.6
    assert 1 not in labels[:80]
    assert (labels[cat.to_array()] == 1).mean() > 0.8
    assert (labels[cup.to_array()] == 255).mean() > 0.9
