"""The thesis's PNN: each column is a small network trained on its own class only."""

import copy
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sals_ros.core.settings import RecognitionSettings
from sals_ros.recognition.classifiers.column import NO_REJECTIONS, Column, RejectedFeatures, Vote
from sals_ros.recognition.features import compute_descriptors, get_same_object_threshold, split_tokens

HIDDEN_WIDTHS = (256, 256, 128, 96, 48, 48, 8)  # unpublished; on DINOv2-S these give the thesis's 217,041 parameters
MAX_EPOCHS = 50
EARLY_STOPPING_EPOCHS = 20
BATCH_SIZE = 32
VALIDATION_FRACTION = 0.3


class ColumnNetwork(nn.Module):
    def __init__(self, widths: Sequence[int], lateral: bool) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(widths))
        self.laterals = nn.ModuleList(nn.Linear(*pair, bias=False) for pair in pairwise(widths[1:] if lateral else ()))

    def forward(self, x: Tensor, lateral_inputs: Sequence[Tensor]) -> list[Tensor]:
        """Return each layer's output, the last being the logits. `lateral_inputs` are the previous column's."""
        outputs = [self.layers[0](x)]
        for depth, layer in enumerate(self.layers[1:]):
            x = layer(outputs[-1].relu())
            outputs.append(x + self.laterals[depth](lateral_inputs[depth].relu()) if self.laterals else x)
        return outputs


@dataclass(frozen=True, eq=False)
class TrainedPnn:
    settings: RecognitionSettings
    columns: tuple[Column, ...] = ()
    networks: tuple[ColumnNetwork, ...] = ()
    min_views: int = 20  # leaves six validation scores for the standard deviation

    @property
    def signature(self) -> str:
        column_type = f"{self.settings.column}-{self.settings.loss}-{self.settings.score}"
        if not (self.settings.lateral and self.columns):
            return column_type
        # A column with lateral connections is valid only after the column that it was trained with.
        digest = hashlib.sha256(self.columns[-1].weights["layers.0.weight"].data).hexdigest()
        return f"{column_type}-beside-{digest[:12]}"

    def train(self, features: Sequence[np.ndarray], recordings: np.ndarray) -> Column:
        x = self._select_inputs(np.vstack(features))
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(len(self.columns))
            network = self._build_network(x.shape[1], len(self.columns))
            lateral_inputs = self._compute_outputs(x)[-1] if self.columns else []
            order = torch.randperm(len(x))
            split = max(1, round(VALIDATION_FRACTION * len(x)))
            validation = order[:split]
            training = order[split:]

            def compute_row_logits(rows: Tensor) -> Tensor:
                return network(x[rows], [layer[rows] for layer in lateral_inputs])[-1]

            optimizer = torch.optim.Adam(network.parameters(), lr=1e-3, weight_decay=1e-8)
            best_loss = np.inf
            best_epoch = 0
            best_state = network.state_dict()
            for epoch in range(MAX_EPOCHS):
                for rows in training[torch.randperm(len(training))].split(BATCH_SIZE):
                    optimizer.zero_grad()
                    compute_positive_loss(compute_row_logits(rows)).backward()
                    optimizer.step()
                if (loss := compute_positive_loss(compute_row_logits(validation)).item()) < best_loss:
                    best_loss = loss
                    best_epoch = epoch
                    best_state = copy.deepcopy(network.state_dict())
                elif epoch - best_epoch >= EARLY_STOPPING_EPOCHS:
                    break
        network.load_state_dict(best_state)
        scores = self._compute_scores(compute_row_logits(validation).detach())
        mean = scores.mean().item()
        half_width = 2 * scores.std().item()
        return Column({name: value.numpy() for name, value in best_state.items()}, mean - half_width, mean + half_width)

    def is_compatible(self, column: Column, feature_length: int) -> bool:
        return False  # a column's index determines its seed

    def append_columns(self, columns: Sequence[Column]) -> "TrainedPnn":
        networks = list(self.networks)
        for column in columns:
            networks.append(self._build_network(column.weights["layers.0.weight"].shape[1], len(networks)))
            networks[-1].load_state_dict({name: torch.tensor(value) for name, value in column.weights.items()})
        return replace(self, columns=(*self.columns, *columns), networks=tuple(networks))

    def compute_logits(self, features: np.ndarray) -> np.ndarray:
        outputs = self._compute_outputs(self._select_inputs(np.atleast_2d(features)))
        return np.array([self._compute_scores(output[-1]).item() for output in outputs])

    def vote(self, features: np.ndarray, rejected: RejectedFeatures = NO_REJECTIONS) -> Vote:
        if not self.columns:
            return Vote(None, -1.0)
        logits = self.compute_logits(features)
        winner = int(logits.argmax())
        column = self.columns[winner]
        score = float(logits[winner])
        if winner in rejected:
            similarities = compute_descriptors(rejected[winner]) @ compute_descriptors(features).T
            if similarities.max() >= get_same_object_threshold(features):
                return Vote(None, score)
        return Vote(winner if column.low + self.settings.strictness <= score <= column.high else None, score)

    def _select_inputs(self, features: np.ndarray) -> Tensor:
        """Select both tokens for a single layer, as DINOv2's linear head does, and otherwise the class token."""
        tokens = split_tokens(features)
        return torch.tensor(np.hstack(tokens) if self.settings.column == "single_layer" else tokens[0])

    def _build_network(self, input_width: int, column_index: int) -> ColumnNetwork:
        hidden_widths = HIDDEN_WIDTHS if self.settings.column == "multilayer" else ()
        output_width = 1 if self.settings.loss == "bce" else 2
        return ColumnNetwork((input_width, *hidden_widths, output_width), self.settings.lateral and column_index > 0)

    @torch.no_grad()
    def _compute_outputs(self, x: Tensor) -> list[list[Tensor]]:
        outputs: list[list[Tensor]] = []
        for network in self.networks:
            outputs.append(network(x, outputs[-1] if outputs else []))
        return outputs

    def _compute_scores(self, logits: Tensor) -> Tensor:
        # A well-trained column's softmax rounds to exactly 1 in float32, so use float64.
        return (logits.double().softmax(1) if self.settings.score == "msp" else logits).amax(1)


def compute_positive_loss(logits: Tensor) -> Tensor:
    """Return the loss for samples that all belong to the column's class, which is output 0."""
    if logits.shape[1] == 1:
        return F.binary_cross_entropy_with_logits(logits, torch.ones_like(logits))
    return F.cross_entropy(logits, torch.zeros(len(logits), dtype=torch.long))
