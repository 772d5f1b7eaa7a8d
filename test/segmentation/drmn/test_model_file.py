"""Reading of DRMN model files. The format 1 file is written without the product's writer."""

import hashlib
import json

import numpy as np
import pytest
from rooms import build_learn_arguments
from safetensors.numpy import save_file

from sals_ros.core.errors import SalsError
from sals_ros.runtime.backend import Backend
from sals_ros.segmentation.drmn.model_file import DrmnModel, write_model
from sals_ros.segmentation.drmn.segmenter import SensorSegmenter

CONVOLUTION = "encoder.conv1.weight"
BATCH_NORM = "encoder.bn1.weight"
TENSORS = {
    f"base/{CONVOLUTION}": np.float32([[1, 2], [3, 4]]),
    f"owner/{CONVOLUTION}": np.uint8([[2, 0], [1, 2]]),
    f"start/{BATCH_NORM}": np.float32([1, 1]),
    f"1/{CONVOLUTION}": np.float32([30]),
    f"1/{BATCH_NORM}": np.float32([5, 6]),
    f"2/{CONVOLUTION}": np.float32([10, 40]),
    f"2/{BATCH_NORM}": np.float32([7, 8]),
}
EXPECTED_WEIGHTS = {
    "thermal": {BATCH_NORM: [5, 6], CONVOLUTION: [[1, 2], [30, 4]]},
    "depth": {BATCH_NORM: [7, 8], CONVOLUTION: [[10, 2], [3, 40]]},
}


def describe_sensor(name, coding):
    weight_bytes = b"".join(np.float32(value).tobytes() for _, value in sorted(EXPECTED_WEIGHTS[name].items()))
    return {
        "kind": name,
        "coding": coding,
        "width": 64,
        "height": 48,
        "name": name,
        "classes": ["void", "café table"],
        "ignore_id": 0,
        "mean": 2.5,
        "deviation": 0.5,
        "digest": hashlib.sha256(weight_bytes).hexdigest()[:24],
        "miou": 81.5,
    }


CONTENTS = {
    "encoder": "resnet18",
    "shares": 4,
    "sensors": [describe_sensor("thermal", "16-bit"), describe_sensor("depth", "metric")],
}


@pytest.fixture
def model(tmp_path):
    save_file(TENSORS, tmp_path / "model", {"sals_drmn_format": "1", "contents": json.dumps(CONTENTS)})
    return DrmnModel.open(tmp_path / "model")


def test_format_1_metadata_is_preserved(model):
    assert model.contents.model_dump(mode="json", exclude_unset=True) == CONTENTS


def test_format_1_tensors_are_preserved(model):
    np.testing.assert_equal(model.read_tensors(), TENSORS)


@pytest.mark.parametrize("name", EXPECTED_WEIGHTS)
def test_format_1_sensor_weights_are_reconstructed(model, name):
    weights = model.read_sensor_weights(name)
    assert {key: value.tolist() for key, value in weights.items()} == EXPECTED_WEIGHTS[name]


@pytest.mark.slow
def test_missing_sensor_error_lists_the_sensors(sals, rooms):
    message = sals("up", "--drmn-model", rooms / "model.safetensors", "--sensor", "lidar=/scan", status=1)
    assert "it has colour, depth" in message


@pytest.mark.slow
@pytest.mark.parametrize("group", ["trunk", "base", "1"])
def test_corrupt_weights_fail_the_checksum(rooms, tmp_path, group):
    model = DrmnModel.open(rooms / "model.safetensors")
    tensors = model.read_tensors()
    tensors[next(name for name in tensors if name.startswith(f"{group}/") and name.endswith("weight"))] += 1
    write_model(tmp_path / "model", model.contents, tensors)
    with pytest.raises(SalsError, match="damaged"):
        SensorSegmenter(DrmnModel.open(tmp_path / "model"), "colour", Backend("cpu", "float32"))


@pytest.mark.slow
def test_truncated_file_is_refused_and_not_overwritten(sals, rooms, tmp_path):
    path = tmp_path / "model.safetensors"
    size = path.write_bytes((rooms / "model.safetensors").read_bytes()[:-1000])
    assert "truncated" in sals(*build_learn_arguments(rooms, path, "thermal"), status=1)
    assert path.stat().st_size == size
