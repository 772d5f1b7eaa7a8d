"""The DRMN paper's learned relevance maps: RMN, ORMN, PRMN and DRMN (its section 4 and Algorithm 1)."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch.nn.utils import parametrize

from sals_ros.segmentation.drmn.training.batches import Batch
from sals_ros.segmentation.drmn.training.relevance_maps import find_weight_layers
from sals_ros.segmentation.drmn.training.trainer import LossFunction, Method

PRUNE_THRESHOLD = 0.6  # the paper's mu
PRUNE_START_FRACTION = 50 / 75  # of the epochs
SIGMOID_STEEPNESS = 20.0  # with uniform initialisation, this retains the 48% of the weights that the paper reports
OVERLAP_LOSS_WEIGHT = 1.0
# For each variant, the name prefixes of the layers in which the tasks' maps must be disjoint.
DISJOINT_LAYER_PREFIXES = {"rmn": (), "ormn": (), "prmn": ("encoder",), "drmn": ("encoder", "decoder")}
WeightMasks = dict[str, torch.Tensor]  # by weight name; True where a task's relevance is non-zero


class RelevanceMap(torch.nn.Module):
    """Parametrises a weight as W * M_t. Elements that an earlier task uses are read from a frozen copy."""

    is_frozen: torch.Tensor
    frozen_weight: torch.Tensor
    availability: torch.Tensor  # 1 where this task may use the weight, 0 where it is excluded or pruned

    def __init__(self, weight: torch.Tensor, is_frozen: torch.Tensor, is_disjoint: bool) -> None:
        super().__init__()
        self.scores = torch.nn.Parameter(torch.rand_like(weight))
        self.register_buffer("is_frozen", is_frozen)
        self.register_buffer("frozen_weight", weight.detach().clone())
        self.register_buffer("availability", (~is_frozen if is_disjoint else torch.ones_like(is_frozen)).float())

    def compute_relevance(self) -> torch.Tensor:
        return torch.sigmoid(SIGMOID_STEEPNESS * (self.scores - 0.5)) * self.availability

    def restore_frozen_elements(self, weight: torch.Tensor) -> torch.Tensor:
        return torch.where(self.is_frozen, self.frozen_weight, weight)

    def forward(self, weight: torch.Tensor) -> torch.Tensor:
        return self.restore_frozen_elements(weight) * self.compute_relevance()


class LearnedMaps(Method):
    """Trains one task. `network` keeps its batch norms and output layer and inherits other weights from `previous`."""

    def __init__(self, network: Any, variant: str, previous: "LearnedMaps | None") -> None:
        super().__init__(network)
        self._variant = variant
        self.earlier_masks: Sequence[WeightMasks] = (
            [*previous.earlier_masks, previous.get_weight_masks()] if previous else []
        )
        inherited_weights = previous.get_shared_weights() if previous else {}
        for name, layer in self._get_layers().items():
            weight = inherited_weights.get(name, layer.weight.detach())
            is_frozen = torch.zeros_like(weight, dtype=torch.bool)
            for masks in self.earlier_masks:
                is_frozen |= masks[name]
            layer.weight = torch.nn.Parameter(weight.clone())
            relevance_map = RelevanceMap(weight, is_frozen, name.startswith(DISJOINT_LAYER_PREFIXES[variant]))
            parametrize.register_parametrization(layer, "weight", relevance_map)

    def forward(self, batch: Batch, compute_loss: LossFunction) -> torch.Tensor:
        loss = super().forward(batch, compute_loss)
        if self._variant != "ormn" or not self.earlier_masks:
            return loss
        maps = self._get_maps().values()
        overlap = sum((layer_map.compute_relevance() * layer_map.is_frozen).sum() for layer_map in maps)
        weight_count = sum(layer_map.is_frozen.numel() for layer_map in maps)
        return loss + OVERLAP_LOSS_WEIGHT * (overlap / weight_count)

    @torch.no_grad()
    def end_epoch(self, completed_fraction: float) -> None:
        if completed_fraction >= PRUNE_START_FRACTION:
            for layer_map in self._get_maps().values():
                layer_map.availability *= layer_map.compute_relevance() > PRUNE_THRESHOLD

    @torch.no_grad()
    def get_weight_masks(self) -> WeightMasks:
        return {name: (layer_map.compute_relevance() > 0).cpu() for name, layer_map in self._get_maps().items()}

    @torch.no_grad()
    def get_shared_weights(self) -> dict[str, torch.Tensor]:
        """Return the weights before the relevance maps are applied."""
        originals = {name: layer.parametrizations.weight.original for name, layer in self._get_layers().items()}
        maps = self._get_maps()
        return {name: maps[name].restore_frozen_elements(original).cpu() for name, original in originals.items()}

    @torch.no_grad()
    def copy_network_with_weights(self, later_task: "LearnedMaps") -> Any:
        """Return a copy of this task's network with the shared weights of `later_task`, to measure forgetting."""
        duplicate = copy.deepcopy(self)
        weights = later_task.get_shared_weights()
        for name, layer in duplicate._get_layers().items():
            layer.parametrizations.weight.original.copy_(weights[name])
            layer.parametrizations.weight[0].frozen_weight.copy_(weights[name])
        return duplicate.network

    def _get_layers(self) -> dict[str, Any]:
        layers = find_weight_layers(self.network)
        return {name: layer for name, layer in layers.items() if "segmentation_head" not in name}

    def _get_maps(self) -> dict[str, RelevanceMap]:
        return {name: layer.parametrizations.weight[0] for name, layer in self._get_layers().items()}
