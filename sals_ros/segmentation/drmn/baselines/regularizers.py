"""The DRMN paper's regularisation baselines, EWC and ILT, which train one dense network for all tasks."""

import copy
from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple

import torch
from torch.nn import functional

from sals_ros.segmentation.drmn.training.batches import Batch, Task
from sals_ros.segmentation.drmn.training.trainer import LossFunction, Method, Trainer

EWC_LOSS_WEIGHT = 100.0
FISHER_IMAGE_COUNT = 64
ILT_LOSS_WEIGHT = 1.0


class EwcState(NamedTuple):
    """The weights after an earlier task, and the diagonal of their Fisher information for that task."""

    weights: list[torch.Tensor]
    fisher: list[torch.Tensor]

    @classmethod
    def from_task(cls, trainer: Trainer, task: Task) -> "EwcState":
        network = trainer.method.network.eval()
        weights = list(network.parameters())
        fisher = [torch.zeros_like(weight) for weight in weights]
        batches = list(islice(task.iterate_batches(1, trainer.device), FISHER_IMAGE_COUNT))
        for inputs, labels in batches:
            gradients = torch.autograd.grad(trainer.compute_loss(network(*inputs), labels), weights)
            for total, gradient in zip(fisher, gradients, strict=True):
                total += gradient.square() / len(batches)
        return cls([weight.detach().clone() for weight in weights], fisher)


class Ewc(Method):
    """Elastic weight consolidation (Kirkpatrick et al., 2017)."""

    def __init__(self, network: Any, anchors: Sequence[EwcState]) -> None:
        super().__init__(network)
        self._anchors = anchors

    def forward(self, batch: Batch, compute_loss: LossFunction) -> torch.Tensor:
        penalty = sum(
            (fisher * (weight - old_weight).square()).sum()
            for anchor in self._anchors
            for weight, old_weight, fisher in zip(self.network.parameters(), *anchor, strict=True)
        )
        return super().forward(batch, compute_loss) + EWC_LOSS_WEIGHT / 2 * penalty


class Ilt(Method):
    """Distils the previous network's features and outputs on the new sensor's images (Michieli and Zanuttigh, 2019)."""

    def __init__(self, network: Any) -> None:
        super().__init__(network)
        self.teacher = copy.deepcopy(network).requires_grad_(False)

    def forward(self, batch: Batch, compute_loss: LossFunction) -> torch.Tensor:
        features, logits = compute_features_and_logits(self.network, batch)
        teacher_features, teacher_logits = compute_features_and_logits(self.teacher.eval(), batch)
        feature_loss = functional.mse_loss(features, teacher_features)
        output_loss = functional.cross_entropy(logits, teacher_logits.softmax(1))
        distillation_loss = feature_loss + output_loss
        return compute_loss(logits, batch.labels) + ILT_LOSS_WEIGHT * distillation_loss


def compute_features_and_logits(network: Any, batch: Batch) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the last encoder feature map and the logits, both as float32."""
    features = network.encoder(*batch.inputs)
    return features[-1].float(), network.segmentation_head(network.decoder(features)).float()
