"""The default relevance maps: each sensor owns an equal, random subset of every mapped layer's weights.

Other weights keep their pretrained values. The paper sets them to zero, which discards most of the pretraining.
"""

import numpy as np
import torch
from torch.nn.utils import parametrize

from sals_ros.segmentation.drmn.model_file import Tensors
from sals_ros.segmentation.drmn.training.trainer import Method

MAX_OWNED_LR_MULTIPLIER = 4.0  # a subset of a layer's weights needs larger updates than the whole layer would


class OwnedWeights(torch.nn.Module):
    """Parametrises a weight by its owned elements only, so momentum and weight decay cannot change the others."""

    base: torch.Tensor
    owned_indices: torch.Tensor  # into the flattened weight

    def __init__(self, base: torch.Tensor, owned_indices: torch.Tensor) -> None:
        super().__init__()
        self.register_buffer("base", base.flatten(), persistent=False)
        self.register_buffer("owned_indices", owned_indices, persistent=False)
        self._shape = base.shape

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        return self.base.scatter(0, self.owned_indices, values).view(self._shape)

    def right_inverse(self, weight: torch.Tensor) -> torch.Tensor:
        return weight.flatten()[self.owned_indices]


def find_weight_layers(module: torch.nn.Module, prefix: str = "") -> dict[str, torch.nn.Conv2d | torch.nn.Linear]:
    """Return the convolutions and linear layers of `module`, keyed by the names of their weights."""
    layers = module.named_modules(prefix=prefix)
    return {f"{name}.weight": layer for name, layer in layers if isinstance(layer, torch.nn.Conv2d | torch.nn.Linear)}


def extract_base_and_owners(network: torch.nn.Module) -> tuple[Tensors, Tensors]:
    """Return the base weights and the all-zero owner maps of a model without sensors."""
    layers = find_weight_layers(network.get_submodule("encoder"), "encoder")
    base = {name: layer.weight.detach().numpy().copy() for name, layer in layers.items()}
    return base, {name: np.zeros(weights.shape, np.uint8) for name, weights in base.items()}


def claim_weights(owners: Tensors, sensor_number: int, share_count: int) -> Tensors:
    """Return a copy of `owners` that assigns 1/`share_count` of each tensor, from its free weights, to the sensor."""
    rng = np.random.default_rng(sensor_number)
    updated_owners = {}
    for name in sorted(owners):
        owner_map = owners[name].copy()
        claimed_indices = rng.choice(np.flatnonzero(owner_map == 0), owner_map.size // share_count, replace=False)
        owner_map.ravel()[claimed_indices] = sensor_number
        updated_owners[name] = owner_map
    return updated_owners


def restrict_to_owned_weights(network: torch.nn.Module, base: Tensors, owners: Tensors, sensor_number: int) -> None:
    """Set the encoder's mapped layers to `base`, and make only the weights that the sensor owns trainable."""
    for name, layer in find_weight_layers(network.get_submodule("encoder"), "encoder").items():
        layer.weight = torch.nn.Parameter(torch.tensor(base[name]))
        owned_indices = torch.from_numpy(np.flatnonzero(owners[name] == sensor_number))
        parametrization = OwnedWeights(layer.weight.detach().clone(), owned_indices)
        parametrize.register_parametrization(layer, "weight", parametrization)


def extract_sensor_tensors(network: torch.nn.Module) -> Tensors:
    """Return the state of a network with `OwnedWeights`, with the names that the model file uses."""
    return {
        name.replace("parametrizations.weight.original", "weight"): tensor.cpu().contiguous().numpy()
        for name, tensor in network.state_dict().items()
    }


class SharedBase(Method):
    """Trains a network with `OwnedWeights`, of which it owns one in `share_count`."""

    def __init__(self, network: torch.nn.Module, share_count: int) -> None:
        super().__init__(network)
        self._owned_multiplier = min(MAX_OWNED_LR_MULTIPLIER, share_count)

    def get_lr_multiplier(self, parameter_name: str) -> float:
        owned_multiplier = self._owned_multiplier if "parametrizations" in parameter_name else 1.0
        return owned_multiplier * super().get_lr_multiplier(parameter_name)
