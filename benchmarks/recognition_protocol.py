"""The two protocols of the open-set benchmark: class-incremental, and with an untaught look-alike."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sals_ros.evaluation.continual import Split, ViewsByClass, split_recordings
from sals_ros.recognition.features import compute_descriptors, normalize_vectors
from sals_ros.recognition.views import stack_features

type Scorer = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""Maps the ids of the taught classes to each test view's winning class id and its score."""

SEED_COUNTS = {100: 3, 20: 3, 5: 6, 1: 12}  # by the maximum number of views per class


class Rates(NamedTuple):
    """In per cent. `error` is the mean of `false_accepts` and `false_rejects` + `confusions`."""

    error: float
    false_accepts: float  # of the untaught images, those that get a name
    false_rejects: float  # of the taught classes' images, those that are unknown
    confusions: float  # of the taught classes' images, those that get another name
    look_alike_accepts: float  # of the images of the one untaught class, those that get a name
    look_alike_accuracy: float  # of the other classes' images in that protocol


class Decisions(NamedTuple):
    """One row for each test view and set of taught classes."""

    scores: np.ndarray
    # What accepting the row adds to these rates: false accepts, right names and wrong names in the incremental
    # protocol, then false accepts and right names in the look-alike protocol.
    weights: np.ndarray
    winners: np.ndarray  # class ids

    def compute_rates(self, threshold: float = 0.0) -> Rates:
        false_accepts, accuracy, confusions, *look_alike_rates = 100 * self.weights[self.scores >= threshold].sum(0)
        error = (false_accepts + 100 - accuracy) / 2
        return Rates(error, false_accepts, 100 - accuracy - confusions, confusions, *look_alike_rates)


def list_splits(classes: ViewsByClass, view_count: int, seed_count: int | None = None) -> list[Split]:
    return [split_recordings(classes, seed, view_count) for seed in range(seed_count or SEED_COUNTS[view_count])]


def find_look_alikes(split: Split) -> np.ndarray:
    """Return for each class the other class with the nearest mean."""
    descriptors = compute_descriptors(stack_features(split.test_views))
    class_ids = range(len(split.class_names))
    means = normalize_vectors(np.stack([descriptors[split.test_class_ids == index].mean(0) for index in class_ids]))
    return (means @ means.T - 2 * np.eye(len(means))).argmax(1)


def iterate_decisions(split: Split, score_views: Scorer, look_alikes: np.ndarray) -> Iterator[Decisions]:
    truth = split.test_class_ids
    class_count = len(split.class_names)
    view_weights = 1 / np.bincount(truth)[truth, None]
    known_pair_count = class_count * (class_count + 1) / 2
    unknown_pair_count = class_count * (class_count - 1) / 2
    for taught_count in range(1, class_count + 1):
        winners, scores = score_views(np.arange(taught_count))
        is_taught = truth < taught_count
        weights = np.zeros((len(truth), 5))
        weights[:, 0] = ~is_taught / unknown_pair_count
        weights[:, 1] = (winners == truth) / known_pair_count
        weights[:, 2] = (is_taught & (winners != truth)) / known_pair_count
        yield Decisions(scores, weights * view_weights, winners)
    for untaught_id, count in zip(*np.unique(look_alikes, return_counts=True), strict=True):
        winners, scores = score_views(np.delete(np.arange(class_count), untaught_id))
        weights = np.zeros((len(truth), 5))
        weights[:, 3] = truth == untaught_id
        weights[:, 4] = (winners == truth) / (class_count - 1)
        yield Decisions(scores, weights * view_weights * count / class_count, winners)


def run_protocols(split: Split, score_views: Scorer, look_alikes: np.ndarray | None = None) -> Decisions:
    """Teach the classes one at a time; then, for each class, teach all classes but its look-alike."""
    parts = iterate_decisions(split, score_views, find_look_alikes(split) if look_alikes is None else look_alikes)
    return Decisions(*map(np.concatenate, zip(*parts, strict=True)))


def average_decisions(parts: Sequence[Decisions]) -> Decisions:
    scores, weights, winners = map(np.concatenate, zip(*parts, strict=True))
    return Decisions(scores, weights / len(parts), winners)


def build_max_logit_scorer(logits: np.ndarray, scores: np.ndarray) -> Scorer:
    """`logits` select the winner, and `scores` give its score. Both have a row per test view and a column per class."""

    def score_views(taught_ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        winners = taught_ids[logits[:, taught_ids].argmax(1)]
        return winners, scores[np.arange(len(scores)), winners]

    return score_views


def find_best_threshold(decisions: Decisions) -> float:
    """Return the threshold with the lowest error on `decisions` themselves."""
    order = np.argsort(-decisions.scores)
    gains = np.cumsum(decisions.weights[order, 1] - decisions.weights[order, 0])
    return float(decisions.scores[order[gains.argmax()]])
