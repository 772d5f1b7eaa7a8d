import json
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from rooms import read_png, render_room

from sals_ros import load_settings, open_fused_sensors
from sals_ros.core.errors import SalsError
from sals_ros.segmentation.drmn.frame_synchronizer import FrameSynchronizer
from sals_ros.segmentation.drmn.fusion import SensorFusion
from sals_ros.segmentation.drmn.segmentation import Segmentation
from sals_ros.segmentation.drmn.sensor import Sensor


class Frame(NamedTuple):
    stamp: int
    arrival_time: float


def build_sensor(name, classes=("x", "y")):
    image_format = {"kind": "grey", "coding": "8-bit", "width": 32, "height": 32}
    return Sensor(name=name, classes=classes, ignore_id=None, mean=0, deviation=1, **image_format)


def build_result(probabilities, shape=(2, 2), is_valid=True, has_signal=True):
    labels = np.full(shape, np.argmax(probabilities) if is_valid else 255, np.uint8)
    return Segmentation(labels, np.float32(probabilities).reshape(-1, 1, 1), 0.4, has_signal)


def fuse_results(first, second):
    return SensorFusion([build_sensor("a"), build_sensor("b")]).fuse_segmentations({"b": second, "a": first})


@pytest.mark.parametrize(
    ("first", "second", "expected_label"),
    [
        (build_result([0.6, 0.4]), build_result([0.1, 0.9]), 1),
        (build_result([0.6, 0.4]), build_result([0.1, 0.9], is_valid=False), 0),
        (build_result([0.6, 0.4]), build_result([0.1, 0.9], has_signal=False), 0),
        (build_result([0.2, 0.1]), build_result([0.1, 0.9]), 1),
        (build_result([0.2, 0.1]), build_result([0.3, 0.1]), 255),
        (build_result([0.9, 0.1], is_valid=False), build_result([0.9, 0.1], is_valid=False), 255),
        (build_result([0.9, 0.1], has_signal=False), build_result([0.9, 0.1], has_signal=False), 255),
    ],
    ids=["confident", "invalid", "black", "one unknown", "both unknown", "both invalid", "both black"],
)
def test_fused_label(first, second, expected_label):
    assert fuse_results(first, second).labels.tolist() == [[expected_label] * 2] * 2


@given(arrays(np.float32, (2, 2), elements=st.floats(0, 0.5, width=32)))
def test_fusion_is_symmetric_and_no_more_certain_of_a_known_class_than_its_sensors(probabilities):
    first, second = map(build_result, probabilities)
    fused = fuse_results(first, second).probabilities
    assert fused == pytest.approx(fuse_results(second, first).probabilities, abs=1e-6)
    assert fused.sum() <= probabilities.sum(1).max() + 1e-6


def test_sensors_that_agree_are_more_confident_than_either():
    assert fuse_results(build_result([0.7, 0.3]), build_result([0.7, 0.3])).probabilities.max() > 0.75


def test_sensor_that_is_reliable_for_a_class_decides_it():
    sensors = [
        build_sensor(name).model_copy(update={"class_reliabilities": reliabilities})
        for name, reliabilities in (("a", (0.9, 0.6)), ("b", (0.9, 0.1)))
    ]
    results = {"a": build_result([0.2, 0.8]), "b": build_result([0.9, 0.1])}
    assert (fuse_results(*results.values()).labels == 0).all()
    assert (SensorFusion(sensors).fuse_segmentations(results).labels == 1).all()


def test_output_has_the_size_of_the_first_sensor():
    assert fuse_results(build_result([0.9, 0.1], (6, 6)), build_result([0.9, 0.1])).labels.shape == (6, 6)


def test_other_aspect_ratio_is_refused():
    with pytest.raises(SalsError, match="a has 3x2, b has 2x2"):
        fuse_results(build_result([0.9, 0.1], (2, 3)), build_result([0.9, 0.1]))


def test_other_classes_are_refused():
    with pytest.raises(SalsError, match="different classes"):
        SensorFusion([build_sensor("a"), build_sensor("b", ("y", "x"))])


def test_synchronizer_waits_for_the_late_sensor():
    synchronizer = FrameSynchronizer("ab", 0.01)
    synchronizer.add_frame("b", Frame(0, 0.0))
    assert list(synchronizer.take_group(0.0)) == ["b"]
    synchronizer.add_frame("a", Frame(10**8, 0.1))
    synchronizer.add_frame("a", Frame(2 * 10**8, 0.2))
    assert synchronizer.take_group(0.2) == {}
    synchronizer.add_frame("b", Frame(10**8 + 5, 0.25))
    assert synchronizer.take_group(0.25) == {"a": Frame(10**8, 0.1), "b": Frame(10**8 + 5, 0.25)}


def test_synchronizer_continues_without_a_lost_sensor():
    synchronizer = FrameSynchronizer("ab", 0.01)
    synchronizer.add_frame("b", Frame(0, 0.0))
    groups = []
    for index in range(32):
        synchronizer.add_frame("a", Frame(index * 62_500_000, index / 16))
        groups.append("".join(synchronizer.take_group(index / 16)))
    assert groups[0] == "ab"
    assert groups[1:16].count("a") == 3
    assert groups[16:] == ["a"] * 16


@pytest.mark.slow
def test_dark_noisy_camera_leaves_the_other_sensor_unchanged(rooms):
    segmenter = open_fused_sensors(rooms / "model.safetensors", ["colour", "depth"], load_settings(accelerate=False))
    depth = render_room(100)["depth"]
    noise = np.random.default_rng(0).integers(0, 8, (*depth.shape, 3), np.uint8)
    expected = segmenter.label({"depth": depth}).labels
    assert np.array_equal(segmenter.label({"colour": noise, "depth": depth}).labels, expected)


@pytest.mark.slow
def test_fuse_command_writes_and_scores_masks(sals, rooms, tmp_path):
    sensors = [f"--sensor={name}={rooms / 'val' / name}" for name in ("depth", "colour")]
    options = ("--labels", rooms / "val/labels", "--out", "out", "--json", "--set", "accelerate=false")
    assert json.loads(sals("drmn", "fuse", rooms / "model.safetensors", *sensors, *options))["miou"] > 75
    room = render_room(100)
    assert (read_png(tmp_path / "out/100.png") == room["labels"])[room["depth"] == 0].mean() > 0.8
    assert read_png(tmp_path / "out/overlays/100.jpg").shape == room["colour"].shape
