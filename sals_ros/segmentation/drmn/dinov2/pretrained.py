"""Loading of DINOv2's pretrained weights into the trunk and a head."""

from pathlib import Path

import torch
from safetensors.torch import load_file

from sals_ros.core.frame import Shape
from sals_ros.runtime.checkpoints import load_weights
from sals_ros.segmentation.drmn.dinov2.transformer import BLOCK_COUNT, Trunk, convert_checkpoint
from sals_ros.segmentation.drmn.model_file import Tensors


def read_pretrained_weights(directory: Path, trained_block_count: int) -> tuple[Tensors, Tensors]:
    """Return the weights of the trunk, and those of the last `trained_block_count` blocks."""
    with torch.device("meta"):
        transformer = Trunk(BLOCK_COUNT)
    load_weights(
        transformer,
        convert_checkpoint(load_file(directory / "model.safetensors")),
        f"{directory} does not hold a dinov2-small",
        "check encoder_weights, and give --encoder for a ResNet",
    )
    weights = {name: tensor.numpy() for name, tensor in transformer.state_dict().items()}
    prefixes = tuple(f"blocks.{index}." for index in range(BLOCK_COUNT - trained_block_count, BLOCK_COUNT))
    block_weights = {name: weights.pop(name) for name in list(weights) if name.startswith(prefixes)}
    return weights, block_weights


def build_trunk(weights: Tensors, trained_block_count: int, shape: Shape) -> Trunk:
    with torch.device("meta"):
        trunk = Trunk(BLOCK_COUNT - trained_block_count)
    tensors = {name: torch.tensor(array) for name, array in weights.items()}
    load_weights(trunk, tensors, "the model's trunk does not fit DINOv2", "the file may be damaged")
    trunk.set_input_shape(shape)
    return trunk
