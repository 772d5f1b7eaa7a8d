"""The column that a lesson produces, and the interface of a progressive neural network (PNN)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import NamedTuple, Protocol

import numpy as np

type RejectedFeatures = Mapping[int, np.ndarray]  # by column index: NxF features that do not show the column's class
NO_REJECTIONS: RejectedFeatures = MappingProxyType({})


@dataclass(frozen=True, eq=False)
class Column:
    """Frozen weights, and the interval [low, high] of logits that the column accepts."""

    weights: dict[str, np.ndarray]
    low: float
    high: float


class Vote(NamedTuple):
    column: int | None  # index of the column that accepts the input; None if the input is unknown
    score: float  # higher is more similar to a known class


class Pnn(Protocol):
    """Frozen columns over the backbone's features. Instances are immutable, so threads may share them."""

    @property
    def signature(self) -> str:
        """Identify the type of the next column. A stored column with this signature can be reused."""

    @property
    def min_views(self) -> int:
        """Return the view count to which a smaller lesson is padded with augmented copies."""

    def train(self, features: Sequence[np.ndarray], recordings: np.ndarray) -> Column:
        """Train a column on one class. Each view has its `form_features` and its recording id."""

    def is_compatible(self, column: Column, feature_length: int) -> bool:
        """Return whether an imported `column` can be used without retraining."""

    def append_columns(self, columns: Sequence[Column]) -> "Pnn":
        """Return a copy with `columns` appended."""

    def compute_logits(self, features: np.ndarray) -> np.ndarray:
        """Return one logit per column for a feature vector, or for the `form_features` of a view."""

    def vote(self, features: np.ndarray, rejected: RejectedFeatures = NO_REJECTIONS) -> Vote:
        """Return the column that accepts `features`, if any, and the score."""
