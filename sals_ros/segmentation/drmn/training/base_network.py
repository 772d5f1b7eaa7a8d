"""The pretrained state from which each sensor's training starts."""

from dataclasses import dataclass
from typing import Any

import torch
from safetensors.torch import load_file

from sals_ros.core.progress import Progress
from sals_ros.runtime.backend import Backend
from sals_ros.runtime.checkpoints import load_weights
from sals_ros.segmentation.drmn.dinov2.pretrained import read_pretrained_weights
from sals_ros.segmentation.drmn.dinov2.trunk_engine import load_trunk
from sals_ros.segmentation.drmn.model_file import Contents, DrmnModel, Tensors, compute_digest, get_encoder_directory
from sals_ros.segmentation.drmn.network import build_network
from sals_ros.segmentation.drmn.sensor import ENCODER_STRIDE_PX
from sals_ros.segmentation.drmn.training.activation_cache import CachedTask
from sals_ros.segmentation.drmn.training.batches import Task

MIN_TOKEN_COUNT_FOR_INT8 = 20_000  # in a dataset; for fewer, converting the trunk takes longer than it saves


@dataclass(frozen=True)
class BaseNetwork:
    contents: Contents
    encoder_state: Tensors  # of the trainable encoder, with the prefix "encoder."
    trunk: Tensors  # empty for a ResNet

    @classmethod
    def from_pretrained(cls, contents: Contents, source: str = "") -> "BaseNetwork":
        """`source` is the hub name or directory of the weights of `contents.encoder`; empty selects the default."""
        directory = get_encoder_directory(contents.encoder, source)
        trunk: Tensors = {}
        if contents.has_trunk:
            trunk, state = read_pretrained_weights(directory, contents.trained_blocks)
            contents = contents.model_copy(update={"trunk_digest": compute_digest(trunk)})
        else:
            encoder = build_network(contents.encoder, 1).encoder
            weights = load_file(directory / "model.safetensors")
            weights = {name: tensor for name, tensor in weights.items() if not name.startswith("fc.")}
            load_weights(encoder, weights, f"{directory} does not hold a {contents.encoder}", "check encoder_weights")
            state = {name: tensor.numpy() for name, tensor in encoder.state_dict().items()}
        return cls(contents, {f"encoder.{name}": array for name, array in state.items()}, trunk)

    @classmethod
    def from_model(cls, model: DrmnModel) -> "BaseNetwork":
        trunk = model.read_trunk_weights() if model.contents.has_trunk else {}
        return cls(model.contents, model.read_tensors("base") | model.read_tensors("start"), trunk)

    def build_network(self, output_count: int) -> Any:
        """Return a trainable network with the pretrained encoder and a random decoder."""
        network = build_network(self.contents.encoder, output_count, self.contents.trained_blocks)
        encoder_state = {name: torch.tensor(array) for name, array in self.encoder_state.items()}
        network.load_state_dict(network.state_dict() | encoder_state)
        return network

    def prepare_task(self, task: Task, backend: Backend, max_view_count: int, progress: Progress) -> Task:
        """Return `task` with the inputs of `build_network`'s networks, which for DINOv2 are cached activations."""
        if not self.contents.has_trunk:
            return task
        token_count = task.dataset.labels.size // ENCODER_STRIDE_PX**2
        if backend.precision == "int8" and token_count < MIN_TOKEN_COUNT_FOR_INT8:
            backend = Backend(backend.device, "float32")
        trunk = load_trunk(self.contents, lambda: self.trunk, task.sensor.shape, backend)
        return CachedTask.from_task(task, trunk, max_view_count, progress)
