"""The DINOv2 trunk and head against Transformers, and the encoding of depth."""

import numpy as np
import pytest
import torch
from scenes import load_photo
from torch.nn import functional

from sals_ros.segmentation.drmn.dinov2.input_encoding import NOMINAL_FOCAL_LENGTH, NORMAL_GAIN, encode_values
from sals_ros.segmentation.drmn.dinov2.pretrained import build_trunk
from sals_ros.segmentation.drmn.model_file import DINOV2, get_encoder_directory
from sals_ros.segmentation.drmn.sensor import Sensor
from sals_ros.segmentation.drmn.training.base_network import BaseNetwork
from sals_ros.segmentation.drmn.training.sensor_addition import build_contents


@pytest.mark.slow
@pytest.mark.parametrize("block_count", [1, 4, 12])
@torch.no_grad()
def test_any_split_gives_the_published_activations(block_count):
    from sals_ros.models.dinov2.modules import load_shared_model

    image = (torch.tensor(load_photo("chelsea")[None, 100:164, 150:246]).float() - 115) / 60
    resized = functional.interpolate(image.permute(0, 3, 1, 2), (56, 84), mode="bilinear")
    expected = load_shared_model(get_encoder_directory(DINOV2), "cpu")(resized, output_hidden_states=True).hidden_states
    pretrained = BaseNetwork.from_pretrained(build_contents(blocks=block_count))
    trunk = build_trunk(pretrained.trunk, block_count, (64, 96))
    _, *layers = pretrained.build_network(2).encoder(image, *trunk(image))
    for layer, block_number in zip(layers, (4, 8, 12), strict=True):
        torch.testing.assert_close(layer, expected[block_number], atol=5e-3, rtol=1e-3)


def test_a_plane_has_one_normal_and_holes_are_zero():
    shape = {"width": 64, "height": 48}
    sensor = Sensor(
        name="a", kind="depth", coding="metric", classes=("a",), ignore_id=None, mean=2, deviation=1, **shape
    )
    y, x = (np.indices((48, 64)) - np.reshape([24, 32], (2, 1, 1))) / (NOMINAL_FOCAL_LENGTH * 64)
    normal = np.array([0.36, 0.48, 0.8])
    depth = (2 / (normal[0] * x + normal[1] * y + normal[2])).astype(np.float32)
    depth[:8, :8] = np.nan
    image = encode_values(depth[..., None], sensor)
    assert not image[:8, :8].any()
    assert np.allclose(image[16:40, 16:56, :2] / NORMAL_GAIN, (-normal[0], normal[1]), atol=0.01)
