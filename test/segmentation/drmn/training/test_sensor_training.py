import json
import resource
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import pytest
from drmn_commands import run_command
from rooms import CLASSES, build_learn_arguments, copy_model, render_room

from sals_ros.runtime.backend import Backend
from sals_ros.segmentation.drmn.model_file import DrmnModel
from sals_ros.segmentation.drmn.segmenter import SensorSegmenter

pytestmark = pytest.mark.slow
SENSOR_NAMES = ("colour", "depth", "thermal")


def compute_probabilities(model_path, name):
    segmenter = SensorSegmenter(DrmnModel.open(model_path), name, Backend("cpu", "float32"))
    return segmenter.label(render_room(7)[name]).probabilities


@contextmanager
def limit_file_size(byte_count):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.fixture(scope="module")
def extended_model(rooms, tmp_path_factory):
    """Return the path of the `rooms` model with a thermal sensor added, which has one more class."""
    directory = tmp_path_factory.mktemp("extended")
    path = copy_model(rooms, directory)
    (directory / "classes.txt").write_text("\n".join([*CLASSES, "cat"]))
    options = ("--classes", directory / "classes.txt", "--encoder", "dinov2-small")
    run_command(*build_learn_arguments(rooms, path, "thermal"), *options)
    return path


@pytest.mark.parametrize("name", ["colour", "depth"])
def test_earlier_sensors_stay_bit_identical(rooms, extended_model, name):
    assert np.array_equal(
        compute_probabilities(extended_model, name), compute_probabilities(rooms / "model.safetensors", name)
    )


def test_later_sensor_can_have_more_classes(extended_model):
    assert compute_probabilities(extended_model, "thermal").shape[0] == 5


def test_checkpoint_is_deleted_after_training(extended_model):
    assert not list(extended_model.parent.glob("*.resume"))


def test_info_json_reports_sensors_and_capacity(sals, extended_model):
    info = json.loads(sals("drmn", "info", extended_model, "--json"))
    assert [(sensor["kind"], sensor["coding"], sensor["share"]) for sensor in info["sensors"]] == [
        ("colour", "8-bit", 1 / 12),
        ("depth", "metric", 1 / 12),
        ("thermal", "16-bit", 1 / 12),
    ]
    assert info["free"] == 9 / 12
    assert info["room"] == 9


def test_info_text_reports_capacity(sals, extended_model):
    assert "room for 9 more" in sals("drmn", "info", extended_model)


def test_added_sensor_is_accurate(sals, rooms, extended_model):
    options = ("--images", rooms / "val/thermal", "--labels", rooms / "val/labels", "--set", "accelerate=false")
    assert json.loads(sals("drmn", "eval", extended_model, "--sensor", "thermal", *options, "--json"))["miou"] > 75


def test_sensors_change_disjoint_twelfths_of_a_linear_layer(extended_model):
    key = "encoder.blocks.11.fc1.weight"
    model = DrmnModel.open(extended_model)
    base = model.read_tensors("base")[key]
    change_masks = [model.read_sensor_weights(name)[key] != base for name in SENSOR_NAMES]
    assert np.sum(change_masks, 0).max() == 1
    for mask in change_masks:
        assert 0.08 < mask.mean() <= 1 / 12


def test_failed_saves_keep_the_model_and_the_checkpoint(sals, rooms, tmp_path, caplog):
    model_path = copy_model(rooms, tmp_path)
    original_bytes = model_path.read_bytes()
    arguments = list(map(str, build_learn_arguments(rooms, model_path, "thermal", epochs=2)))
    process = subprocess.Popen([sys.executable, "-m", "sals_ros.cli.main", *arguments], stderr=subprocess.DEVNULL)
    while not (tmp_path / ".model.safetensors.draft").exists() and process.poll() is None:
        time.sleep(0.001)
    process.kill()
    process.wait()
    assert model_path.read_bytes() == original_bytes

    with limit_file_size(len(original_bytes)):
        message = sals(*arguments, status=1)
    assert "is as it was" in message
    assert model_path.read_bytes() == original_bytes

    sals(*arguments)
    assert "Resuming after epoch 2" in caplog.text
    assert DrmnModel.open(model_path).read_sensor_weights("thermal")


def test_resumed_training_equals_uninterrupted_training(sals, rooms, tmp_path, monkeypatch, caplog):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    sals(*build_learn_arguments(rooms, "uninterrupted", "thermal", epochs=2))
    arguments = build_learn_arguments(rooms, "resumed", "thermal", epochs=2)
    with monkeypatch.context() as patch:
        patch.setattr("sals_ros.segmentation.drmn.training.sensor_training.evaluate_network", raise_interrupt)
        sals(*arguments, status=1)
    assert not (tmp_path / "resumed").exists()
    sals(*arguments)
    assert "Resuming after epoch 1" in caplog.text
    expected = compute_probabilities(tmp_path / "uninterrupted", "thermal")
    assert np.array_equal(compute_probabilities(tmp_path / "resumed", "thermal"), expected)


def test_two_processes_train_one_sensor_under_torchrun(rooms, tmp_path):
    model_path = copy_model(rooms, tmp_path)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", 2]
    rendezvous = ["--master-addr", "127.0.0.1", "--master-port", 29617]
    arguments = build_learn_arguments(rooms, model_path, "thermal", epochs=10)
    command = [*torchrun, *rendezvous, "-m", "sals_ros.cli.main", *arguments]
    assert subprocess.check_output(list(map(str, command)), text=True).count("added 'thermal'") == 1
    room = render_room(100)
    segmenter = SensorSegmenter(DrmnModel.open(model_path), "thermal", Backend("cpu", "float32"))
    assert (segmenter((room["thermal"], "mono16")).labels == room["labels"]).mean() > 0.8
