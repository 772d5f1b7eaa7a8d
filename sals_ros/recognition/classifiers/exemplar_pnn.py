"""The default PNN. A column is fitted in closed form from a few views, in milliseconds.

A column has one Gaussian component, or two for a surface: one for its outlines and one for its interiors.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sals_ros.recognition.classifiers.calibration import RadiusRule, compute_lesson_statistics, whiten_descriptors
from sals_ros.recognition.classifiers.column import NO_REJECTIONS, Column, RejectedFeatures, Vote
from sals_ros.recognition.classifiers.gaussian import MAX_AXES, compute_distances, fit_component
from sals_ros.recognition.features import (
    compute_descriptors,
    compute_dot_products,
    get_coverages,
    get_descriptor_length,
    get_mean_homogeneity,
    normalize_vectors,
)

MAX_SURFACE_RADIUS = 0.38  # the outlines of one scene's regions share their framing, and so resemble each other
COVERAGE_SLOPE = 0.2
COVERAGE_OFFSET = 0.25
MAX_TOLERANT_RADIUS = 0.33
CANDIDATE_COUNT = 12  # only the columns of the components with the nearest means are evaluated
DUPLICATE_COSINE = 0.95  # between the means of two columns that were trained on the same object
MIN_IMPORTED_THRESHOLD = 0.3  # an imported column with a lower one is rebuilt from its crops
NORM_TOLERANCE = 0.01  # for float16 rounding
# A rejection excludes the views beyond this fraction of the way from a component's mean to the rejected view. The mean
# of few views is itself far from the class's centre, so the fraction is up to twice as large there.
REJECTION_FRACTION = 0.25
CONTRADICTION_DISTANCE = 0.12  # squared; a rejection nearer to the mean excludes views on all sides of it


class Match(NamedTuple):
    logit: float
    component: int
    descriptor: np.ndarray


def compute_component_logits(column: Column, descriptors: np.ndarray, coverages: np.ndarray) -> np.ndarray:
    """Return a row of logits for each component, with one logit for each of `descriptors`.

    A view whose mask covers less of its crop than those of the lesson did is further from every class, as an object on
    a track is from its image. Its logit is raised accordingly, unless the radius is large already.
    """
    weights = column.weights
    biases = weights["biases"][:, None]
    components = zip(weights["means"], weights["axes"], strict=True)
    distances = np.array([compute_distances(mean, axes, descriptors) for mean, axes in components])
    tolerances = COVERAGE_SLOPE * (weights["coverages"][:, None] - coverages - COVERAGE_OFFSET)
    max_tolerances = MAX_TOLERANT_RADIUS - (1 - column.low + biases)
    return 1 + biases - distances + np.minimum(tolerances, max_tolerances).clip(0)


def get_object_coverages(features: np.ndarray) -> np.ndarray:
    """Return a coverage for each row of a view's `features`. A surface needs no tolerance, as it has an interior."""
    rows = np.atleast_2d(features)
    return get_coverages(rows) if len(rows) == 1 else np.ones(len(rows))


def match_column(column: Column, descriptors: np.ndarray, coverages: np.ndarray) -> Match:
    """Return the pair of a component and one of a view's `descriptors` that has the highest logit."""
    logits = compute_component_logits(column, descriptors, coverages)
    component, row = np.unravel_index(logits.argmax(), logits.shape)
    return Match(float(logits[component, row]), int(component), descriptors[row])


def compute_rejection_margin(column: Column, match: Match, rejected: np.ndarray) -> float:
    """Return a negative value if `match` lies towards one of the `rejected` descriptors."""
    mean = column.weights["means"][match.component]
    directions = rejected - mean
    lengths = np.square(directions).sum(1)
    fraction = REJECTION_FRACTION * (1 + column.weights["view_counts"][match.component] ** -0.5)
    limits = fraction * lengths - np.maximum(CONTRADICTION_DISTANCE - lengths, 0)
    return float((limits - np.einsum("nd,d->n", directions, match.descriptor - mean)).min())


def has_valid_values(column: Column) -> bool:
    """Check the bounds that training guarantees. Outside them a column can accept every input."""
    weights = {name: values.astype(np.float64) for name, values in column.weights.items()}
    thresholds = column.low - weights["biases"]
    return bool(
        all(np.isfinite(values).all() for values in weights.values())
        and weights["biases"][0] == 0
        and ((thresholds > MIN_IMPORTED_THRESHOLD) & (thresholds <= 1)).all()
        and weights["view_counts"].min() >= 1 - NORM_TOLERANCE
        and np.linalg.norm(weights["means"], axis=1).max() <= 1 + NORM_TOLERANCE
        and np.linalg.norm(weights["axes"], 2, axis=(1, 2)).max() <= 1 + NORM_TOLERANCE
    )


@dataclass(frozen=True, eq=False)
class ExemplarPnn:
    strictness: float = 0.0
    prior: np.ndarray | None = None  # see `whiten_descriptors`
    radius_rule: RadiusRule = field(default_factory=RadiusRule)
    columns: tuple[Column, ...] = ()
    means: np.ndarray = field(default_factory=lambda: np.empty((0, 0), np.float32))  # of all components
    column_indices: tuple[int, ...] = ()  # by row of `means`
    min_views: int = 1

    @cached_property
    def signature(self) -> str:
        constants = repr(tuple(self.radius_rule)).encode() + (b"" if self.prior is None else self.prior.tobytes())
        return f"exemplar-2-{zlib.crc32(constants):08x}"

    def compute_descriptors(self, features: np.ndarray) -> np.ndarray:
        return whiten_descriptors(compute_descriptors(np.atleast_2d(features)), self.prior)

    def train(self, features: Sequence[np.ndarray], recordings: np.ndarray) -> Column:
        is_surface = any(len(view_features) > 1 for view_features in features)
        components = []
        for row in (0, -1) if is_surface else (0,):
            row_features = np.stack([view_features[row] for view_features in features])
            descriptors = self.compute_descriptors(row_features)
            statistics = compute_lesson_statistics(descriptors, recordings, get_mean_homogeneity(row_features))
            radius = min(self.radius_rule.compute_radius(statistics), MAX_SURFACE_RADIUS if is_surface else 1)
            coverage = get_coverages(row_features).mean()
            components.append((*fit_component(descriptors), radius, statistics.distinct_view_count, coverage))
        means, axes, radii, view_counts, coverages = (
            np.array(values, np.float32) for values in zip(*components, strict=True)
        )
        # A bias puts its component's threshold at the column's.
        weights = {
            "means": means,
            "axes": axes.astype(np.float16),
            "biases": radii - radii[0],
            "view_counts": view_counts,
            "coverages": coverages,
        }
        return Column(weights, 1 - float(radii[0]), np.inf)

    def is_compatible(self, column: Column, feature_length: int) -> bool:
        shapes = {name: values.shape for name, values in column.weights.items()}
        count, axis_count, *_ = (*shapes.get("axes", ()), 0, 0)
        length = get_descriptor_length(feature_length)
        expected_shapes = {
            "means": (count, length),
            "axes": (count, axis_count, length),
            "biases": (count,),
            "view_counts": (count,),
            "coverages": (count,),
        }
        is_in_range = 0 < count <= 2 and 0 < axis_count <= MAX_AXES
        return is_in_range and shapes == expected_shapes and has_valid_values(column)

    def append_columns(self, columns: Sequence[Column]) -> "ExemplarPnn":
        old_means = [self.means] if self.columns else []
        means = np.vstack([*old_means, *(column.weights["means"] for column in columns)])
        indices = [index for index, column in enumerate(columns, len(self.columns)) for _ in column.weights["means"]]
        return replace(
            self, columns=(*self.columns, *columns), means=means, column_indices=(*self.column_indices, *indices)
        )

    def compute_logits(self, features: np.ndarray) -> np.ndarray:
        descriptors = self.compute_descriptors(features)
        return np.array(
            [match_column(column, descriptors, get_object_coverages(features)).logit for column in self.columns]
        )

    def vote(self, features: np.ndarray, rejected: RejectedFeatures = NO_REJECTIONS) -> Vote:
        if not self.columns:
            return Vote(None, -1.0)
        descriptors = self.compute_descriptors(features)
        nearest_rows = np.argsort(-compute_dot_products(descriptors, self.means).max(0))[:CANDIDATE_COUNT]
        candidates = sorted({self.column_indices[row] for row in nearest_rows})
        coverages = get_object_coverages(features)
        matches = {index: match_column(self.columns[index], descriptors, coverages) for index in candidates}
        margins = {index: match.logit - self.columns[index].low for index, match in matches.items()}
        rejection_margin = -1.0
        for index in candidates:
            if margins[index] >= self.strictness and index in rejected:
                rejected_descriptors = self.compute_descriptors(rejected[index])
                margin = compute_rejection_margin(self.columns[index], matches[index], rejected_descriptors)
                if margin < 0:
                    rejection_margin = max(rejection_margin, margin)
                    del matches[index]
        if not matches:
            return Vote(None, rejection_margin)
        winner = max(matches, key=lambda index: matches[index].logit)
        # Of two columns that were trained on the same object, the later one is a correction.
        means = {index: normalize_vectors(self.columns[index].weights["means"][0]) for index in matches}
        duplicates = [
            index for index in matches if means[index] @ means[winner] > DUPLICATE_COSINE and margins[index] >= 0
        ]
        winner = max([winner, *duplicates])
        margin = margins[winner] - self.strictness
        return Vote(winner if margin >= 0 else None, margin)
