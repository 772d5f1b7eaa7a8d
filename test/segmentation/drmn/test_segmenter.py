import numpy as np
import pytest
from drmn_commands import run_command
from rooms import read_png, render_room

from sals_ros.core.class_mask import PALETTE
from sals_ros.core.errors import SalsError
from sals_ros.runtime.backend import Backend
from sals_ros.segmentation.drmn.model_file import DrmnModel
from sals_ros.segmentation.drmn.segmenter import SensorSegmenter

pytestmark = pytest.mark.slow
ROOM = render_room(100)  # the first validation image


def build_predict_arguments(rooms, output_directory):
    model = rooms / "model.safetensors"
    return "drmn", "predict", model, "--sensor", "depth", rooms / "val/depth", "--out", output_directory


@pytest.fixture(scope="module")
def float32_segmenter(rooms):
    return SensorSegmenter(DrmnModel.open(rooms / "model.safetensors"), "depth", Backend("cpu", "float32"))


@pytest.fixture(scope="module")
def prediction_directory(rooms, tmp_path_factory):
    directory = tmp_path_factory.mktemp("predictions")
    run_command(*build_predict_arguments(rooms, directory))
    return directory


@pytest.fixture
def prediction(prediction_directory):
    return read_png(prediction_directory / "100.png")


def test_prediction_is_unlabeled_where_depth_is_invalid(prediction):
    assert (prediction[ROOM["depth"] == 0] == 255).all()


def test_closed_set_labels_are_missing_exactly_where_depth_is_invalid(float32_segmenter):
    assert np.array_equal(float32_segmenter.label(ROOM["depth"]).closed_set_labels == 255, ROOM["depth"] == 0)


def test_overlay_has_the_colors_of_the_classes(prediction_directory, prediction):
    overlay = read_png(prediction_directory / "overlays/100.jpg")[..., ::-1].astype(float)
    for class_id in (2, 3):
        color = np.median(overlay[prediction == class_id], 0)
        assert color - color.mean() == pytest.approx((PALETTE[class_id] - PALETTE[class_id].mean()) / 2, abs=8)


def test_ignored_id_is_never_predicted(prediction):
    assert 0 not in prediction


def test_prediction_matches_ground_truth(prediction):
    is_scored = (ROOM["labels"] > 0) & (prediction != 255)
    assert (prediction == ROOM["labels"])[is_scored].mean() > 0.85


def test_accelerated_prediction_matches_float32(prediction, float32_segmenter):
    assert (float32_segmenter((ROOM["depth"], "16UC1")).labels == prediction).mean() > 0.97


def test_predict_overwrites_its_own_output(sals, rooms, prediction_directory):
    assert "4 label images" in sals(*build_predict_arguments(rooms, prediction_directory))


def test_predict_does_not_overwrite_user_labels(sals, rooms):
    assert "would be overwritten" in sals(*build_predict_arguments(rooms, rooms / "val/labels"), status=1)


def test_depth_in_meters_and_millimeters_gives_equal_labels(float32_segmenter):
    millimeters = render_room(3)["depth"]
    meters = np.where(millimeters > 0, millimeters / np.float32(1000), np.float32("inf"))
    expected = float32_segmenter((millimeters, "16UC1")).labels
    assert np.array_equal(float32_segmenter((meters, "32FC1")).labels, expected)


@pytest.mark.parametrize(
    ("image", "message"), [((ROOM["depth"] // 256).astype(np.uint8), "8-bit, but"), (ROOM["colour"], "in colour")]
)
def test_image_in_another_coding_is_refused(float32_segmenter, image, message):
    with pytest.raises(SalsError, match=message):
        float32_segmenter((image, "generic"))
