"""The fitted constants of the default column: a covariance prior, and the rule for a column's threshold.

`python -m benchmarks.recognition fit` computes both.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load_file

from sals_ros.recognition.classifiers.gaussian import compute_held_out_distance
from sals_ros.recognition.features import compute_dot_products, normalize_vectors

PRIOR_PATH = Path(__file__).with_name("covariance_prior.safetensors")
MAX_RADIUS = 0.5  # beyond it, one image of an object accepts most objects of a similar shape
MAX_HOMOGENEITY = 0.75  # keeps the radius of a featureless surface positive
DUPLICATE_DISTANCE = 0.04  # the cosine distance over which a view stops counting as a copy of another


class LessonStatistics(NamedTuple):
    distinct_view_count: float  # 1 for any number of copies of one view
    variance: float  # of the descriptors, summed over their dimensions
    held_out_distance: float
    homogeneity: float


class RadiusRule(NamedTuple):
    """The distance from a lesson up to which a view is accepted. It shrinks as the lesson gains distinct views."""

    floor: float = 0.083
    uncertainty: float = 0.592  # of a lesson from one view
    homogeneity_slope: float = -1.6  # of `uncertainty`: surfaces resemble each other more than objects do
    decay_exponent: float = 1.175  # of `uncertainty` with the number of distinct views
    variance_slope: float = 0.172
    held_out_slope: float = 0.274

    def compute_radius(self, lesson: LessonStatistics) -> float:
        homogeneity = np.minimum(lesson.homogeneity, MAX_HOMOGENEITY)
        uncertainty = self.uncertainty + self.homogeneity_slope * (homogeneity - 0.5)
        decay = lesson.distinct_view_count**-self.decay_exponent
        held_out_term = self.held_out_slope * lesson.held_out_distance * (1 - 1 / lesson.distinct_view_count)
        radius = self.floor + uncertainty * decay + self.variance_slope * lesson.variance + held_out_term
        return np.minimum(radius, MAX_RADIUS)


def compute_lesson_statistics(descriptors: np.ndarray, recordings: np.ndarray, homogeneity: float) -> LessonStatistics:
    copy_counts = np.exp((descriptors @ descriptors.T - 1) / DUPLICATE_DISTANCE).sum(1)
    return LessonStatistics(
        float((1 / copy_counts).sum()),
        float(descriptors.var(0).sum()),
        compute_held_out_distance(descriptors, recordings),
        homogeneity,
    )


@cache
def load_prior(weights_fingerprint: str) -> np.ndarray | None:
    """Return the prior for the backbone with these weights, or None if it has none."""
    prior = load_file(PRIOR_PATH).get(weights_fingerprint)
    return None if prior is None else prior.astype(np.float32)


def whiten_descriptors(descriptors: np.ndarray, prior: np.ndarray | None) -> np.ndarray:
    """Shrink NxD `descriptors` along the directions in which any class varies, such as scale and viewpoint.

    The rows of `prior` are those directions. A row's squared length is the fraction that is removed along it.
    """
    if prior is None:
        return descriptors
    return normalize_vectors(descriptors - compute_dot_products(compute_dot_products(descriptors, prior), prior.T))
