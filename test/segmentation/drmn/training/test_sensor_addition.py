"""Input that `sals drmn learn` refuses before training."""

import shutil

import numpy as np
import pytest
from rooms import build_learn_arguments, copy_model, render_room
from scenes import save_image

from sals_ros.segmentation.drmn.training.sensor_addition import open_sensor_addition

pytestmark = pytest.mark.slow


@pytest.fixture
def model_path(rooms, tmp_path):
    return copy_model(rooms, tmp_path)


@pytest.fixture
def dataset_directory(rooms, tmp_path):
    return shutil.copytree(rooms, tmp_path / "rooms", ignore=shutil.ignore_patterns("*.safetensors"))


@pytest.fixture
def assert_refused(sals, rooms, dataset_directory, model_path):
    def check(message, options=()):
        assert message in sals(*build_learn_arguments(dataset_directory, model_path, "thermal"), *options, status=1)
        assert model_path.read_bytes() == (rooms / "model.safetensors").read_bytes()
        assert not list(model_path.parent.glob("*.resume"))

    return check


@pytest.mark.parametrize(
    ("subdirectory", "image", "message"),
    [
        ("labels", np.ones((10, 12), np.uint8), "11.png is 12x10, but"),
        ("labels", np.full((96, 128), 9, np.uint8), "11.png holds id 9, but the classes have ids 0 to 3"),
        ("labels", render_room(0)["colour"], "holds colours"),
        ("thermal", render_room(0)["labels"], "8-bit, but"),
    ],
)
def test_invalid_image_is_refused(assert_refused, dataset_directory, subdirectory, image, message):
    save_image(dataset_directory / "train" / subdirectory / "11.png", image)
    assert_refused(message)


@pytest.mark.parametrize("subdirectory", ["labels", "thermal"])
def test_unpaired_file_is_refused(assert_refused, dataset_directory, subdirectory):
    (dataset_directory / "train" / subdirectory / "11.png").unlink()
    assert_refused("11.png has no partner")


def test_class_list_with_empty_line_is_refused(assert_refused, dataset_directory):
    (dataset_directory / "classes.txt").write_text("a\n\nb")
    assert_refused("line 2, is empty")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--sensor", "Colour"], "has a sensor 'Colour' already"),
        (["--sensor", "far ir"], "cannot name a sensor"),
        (["--encoder", "resnet50"], "was created with encoder=dinov2-small"),
        (["--blocks", "2"], "was created with trained_blocks=1"),
        (["--encoder", "resnet18", "--blocks", "2"], "applies only to dinov2-small"),
        (["--bag", "walk"], "give either"),
    ],
)
def test_invalid_option_is_refused(assert_refused, options, message):
    assert_refused(message, options)


def test_locked_model_is_refused(assert_refused, model_path):
    with open_sensor_addition(model_path, "other"):
        assert_refused("another `sals drmn learn`")


def test_full_model_is_refused(sals, rooms):
    sals(*build_learn_arguments(rooms, "small", "colour", epochs=1), "--shares", 1)
    assert "is full" in sals(*build_learn_arguments(rooms, "small", "depth"), status=1)
