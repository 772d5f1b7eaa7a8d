"""Training and calibration of the unknown output."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from rooms import CLASSES, build_learn_arguments, render_room

from sals_ros.io.labeled_images import Example
from sals_ros.runtime.backend import Backend
from sals_ros.segmentation.drmn.metrics import ConfusionMatrix
from sals_ros.segmentation.drmn.model_file import DrmnModel
from sals_ros.segmentation.drmn.segmenter import SensorSegmenter
from sals_ros.segmentation.drmn.training.calibration import MAX_MIOU_COST, ThresholdCalibrator
from sals_ros.segmentation.drmn.training.dataset import UNOBSERVED, SensorDataset
from sals_ros.segmentation.drmn.training.loss import compute_unknown_loss
from sals_ros.segmentation.drmn.training.schedule import Schedule
from sals_ros.segmentation.drmn.training.sensor_addition import open_sensor_addition
from sals_ros.segmentation.drmn.training.sensor_training import learn_sensor

BACKEND = Backend("cpu", "float32")


@given(arrays(np.uint8, (2, 200), elements=st.integers(0, 2)), arrays(float, 200, elements=st.floats(0, 1)))
def test_selected_threshold_stays_within_the_cost(pair, confidence):
    truth, prediction = pair
    calibrator = ThresholdCalibrator(3)
    calibrator.add(truth, prediction, confidence)
    threshold = calibrator.select_threshold()
    confusion = ConfusionMatrix(3)
    confusion.add(truth, np.where(confidence >= threshold, prediction, 255))
    assert confusion.compute_miou() == pytest.approx(calibrator.compute_miou(threshold))
    assert confusion.compute_miou() >= calibrator.compute_miou() - MAX_MIOU_COST


def test_seams_and_unobserved_pixels_do_not_train_unknown():
    labels = torch.tensor([[[0, 255, 255, 255, UNOBSERVED]]])
    logits = torch.zeros(1, 1, 5, requires_grad=True)
    compute_unknown_loss(logits, labels, labels == 0).backward()
    assert logits.grad.sign().tolist() == [[[1, 0, -1, -1, 0]]]


@pytest.mark.slow
def test_unlabeled_object_becomes_unknown(tmp_path):
    examples = [
        Example("", (room["colour"], "rgb8"), np.where(room["labels"] % 3, room["labels"], 255))
        for room in map(render_room, range(6))
    ]
    with open_sensor_addition(tmp_path / "model", "colour") as addition:
        dataset = SensorDataset.from_examples(examples, "colour", None, 64)
        learn_sensor(addition, dataset, CLASSES[:3], 0, Schedule(12, 2, 0.008), BACKEND)
    room = render_room(100)
    labels = SensorSegmenter(DrmnModel.open(tmp_path / "model"), "colour", BACKEND).label(room["colour"]).labels
    assert (labels[room["labels"] == 3] == 255).mean() > 0.8
    assert (labels == room["labels"])[room["labels"] % 3 > 0].mean() > 0.85


@pytest.mark.slow
def test_without_unknown_every_pixel_has_a_class(sals, rooms, tmp_path):
    sals(*build_learn_arguments(rooms, "model", "colour", epochs=1), "--no-unknown", "--size", 32)
    segmenter = SensorSegmenter(DrmnModel.open(tmp_path / "model"), "colour", BACKEND)
    assert segmenter.label(render_room(100)["colour"]).labels.max() < len(CLASSES)
