"""A sensor's network, DINOv2's head or DeepLabV3+ on a ResNet, and the decoding of its logits."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from sals_ros.runtime.checkpoints import load_weights
from sals_ros.segmentation.drmn.dinov2.head import SensorHead
from sals_ros.segmentation.drmn.model_file import DINOV2, DrmnModel
from sals_ros.segmentation.drmn.sensor import MAX_Z_SCORE, OUTPUT_STRIDE_PX, Sensor


def build_network(encoder: str, output_count: int, trained_block_count: int = 0) -> Any:
    """Return a network with random weights. It has an `encoder`, a `decoder` and a `segmentation_head`."""
    if encoder == DINOV2:
        return SensorHead(trained_block_count, output_count)
    from segmentation_models_pytorch import DeepLabV3Plus

    return DeepLabV3Plus(encoder, encoder_weights=None, classes=output_count)


def build_sensor_network(model: DrmnModel, name: str) -> Any:
    """Return a plain network that computes the logits of sensor `name`."""
    contents = model.contents
    network = build_network(contents.encoder, model.get_sensor(name).output_count, contents.trained_blocks)
    weights = {key: torch.tensor(array) for key, array in model.read_sensor_weights(name).items()}
    load_weights(network, weights, f"{model.path} does not fit {contents.encoder}", "check segmentation-models-pytorch")
    return network


def normalize_input(values: Tensor, sensor: Sensor) -> Tensor:
    """Convert NxHxWxC values from `InputFormat.preprocess_image` to a ResNet's Nx3xHxW z-scores. NaN becomes 0."""
    images = (values.float().permute(0, 3, 1, 2) - sensor.mean) / sensor.deviation
    is_valid = images == images  # false for NaN
    return torch.where(is_valid, images, 0).clamp(-MAX_Z_SCORE, MAX_Z_SCORE).expand(-1, 3, -1, -1)


def decode_logits(logits: Tensor, class_count: int) -> tuple[Tensor, Tensor]:
    """Return the classes' logits and probabilities. A further output is the logit of belonging to none of them."""
    if logits.shape[1] == class_count:
        return logits, logits.float().softmax(1)
    class_logits, unknown_logits = logits.float().split([class_count, 1], 1)
    return class_logits, class_logits.softmax(1) * torch.sigmoid(-unknown_logits)


def upsample_scores(scores: Tensor, shape: Sequence[int]) -> Tensor:
    return functional.interpolate(scores, list(shape), mode="bilinear")


class InferenceNetwork(torch.nn.Module):
    """Returns class ids (NxHxW) and class probabilities (N x classes x H/4 x W/4).

    A ResNet takes NxHxWxC values. DINOv2's head takes its own two inputs.
    """

    def __init__(self, network: Any, sensor: Sensor) -> None:
        super().__init__()
        self.network = network
        self._sensor = sensor

    def forward(self, values: Tensor, trunk_layers: Tensor | None = None) -> tuple[Tensor, Tensor]:
        is_resnet = trunk_layers is None
        inputs = (normalize_input(values, self._sensor),) if is_resnet else (values, trunk_layers)
        coarse_logits = self.network.segmentation_head[0](self.network.decoder(self.network.encoder(*inputs)))
        class_logits, probabilities = decode_logits(coarse_logits, len(self._sensor.classes))
        logits = functional.interpolate(
            class_logits, scale_factor=OUTPUT_STRIDE_PX, mode="bilinear", align_corners=is_resnet
        )
        return logits.max(1).indices.float(), probabilities
