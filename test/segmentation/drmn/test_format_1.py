"""A complete format 1 file, written without the product's writer, against plain segmentation-models-pytorch."""

import hashlib
import json

import cv2
import numpy as np
import pytest
import torch
from rooms import CLASSES, build_learn_arguments, render_room
from safetensors.numpy import save_file
from segmentation_models_pytorch import DeepLabV3Plus

from sals_ros.api import open_sensor
from sals_ros.core.settings import load_settings

pytestmark = pytest.mark.slow
IMAGE = render_room(100)["colour"]
MEAN = 120.0
DEVIATION = 60.0


@pytest.fixture(scope="module")
def network():
    torch.manual_seed(0)
    network = DeepLabV3Plus("resnet18", encoder_weights=None, classes=len(CLASSES)).eval()
    network.segmentation_head[0].weight.data *= 100  # so that several classes win
    return network


@pytest.fixture
def model_path(network, tmp_path):
    state = {name: tensor.float().numpy() for name, tensor in network.state_dict().items()}
    tensors = {f"1/{name}": array for name, array in state.items()}
    for name, array in state.items():
        if name.startswith("encoder.") and array.ndim == 4:
            owners = (np.arange(array.size) % 8 == 0).reshape(array.shape)
            tensors[f"base/{name}"] = np.where(owners, 0, array)
            tensors[f"owner/{name}"] = owners.astype(np.uint8)
            tensors[f"1/{name}"] = array[owners]
        elif name.startswith("encoder."):
            tensors[f"start/{name}"] = array
    digest = hashlib.sha256(b"".join(state[name].tobytes() for name in sorted(state))).hexdigest()[:24]
    sensor = {"name": "colour", "kind": "colour", "coding": "8-bit", "width": 128, "height": 96, "classes": CLASSES}
    sensor |= {"ignore_id": None, "mean": MEAN, "deviation": DEVIATION, "digest": digest, "miou": None}
    contents = {"encoder": "resnet18", "shares": 8, "sensors": [sensor]}
    save_file(tensors, tmp_path / "model", {"sals_drmn_format": "1", "contents": json.dumps(contents)})
    return tmp_path / "model"


def segment_image(model_path, name, image):
    return open_sensor(model_path, name, load_settings(device="cpu", accelerate=False)).label(image)


@torch.no_grad()
def test_output_is_that_of_the_plain_network(network, model_path):
    inputs = (torch.tensor(IMAGE[None]).float().permute(0, 3, 1, 2) - MEAN) / DEVIATION
    expected_labels = network(inputs)[0].argmax(0).numpy()
    probabilities = network.segmentation_head[0](network.decoder(network.encoder(inputs)))[0].softmax(0)
    expected_confidence = cv2.resize(cv2.convertScaleAbs(probabilities.amax(0).numpy(), alpha=255), (128, 96))
    segmentation = segment_image(model_path, "colour", IMAGE)
    assert len(np.unique(expected_labels)) > 1
    assert np.array_equal(segmentation.labels, expected_labels)
    assert np.array_equal(segmentation.confidence(), expected_confidence)


def test_added_sensor_leaves_the_output_bit_identical(sals, rooms, model_path):
    expected = segment_image(model_path, "colour", IMAGE)
    sals(*build_learn_arguments(rooms, model_path, "thermal", epochs=1))
    actual = segment_image(model_path, "colour", IMAGE)
    assert np.array_equal(actual.probabilities, expected.probabilities)
    assert np.array_equal(actual.labels, expected.labels)
    assert segment_image(model_path, "thermal", render_room(100)["thermal"]).labels.shape == IMAGE.shape[:2]
