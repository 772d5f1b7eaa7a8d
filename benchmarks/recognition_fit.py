"""Fitting of the default column's covariance prior and radius rule."""

from collections.abc import Mapping

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from benchmarks.recognition_protocol import SEED_COUNTS, build_max_logit_scorer, list_splits, run_protocols
from sals_ros.evaluation.continual import Split, ViewsByClass
from sals_ros.recognition.classifiers.calibration import LessonStatistics, RadiusRule, compute_lesson_statistics
from sals_ros.recognition.classifiers.exemplar_pnn import ExemplarPnn
from sals_ros.recognition.classifiers.gaussian import compute_distances, fit_component
from sals_ros.recognition.features import compute_descriptors, get_mean_homogeneity
from sals_ros.recognition.views import list_recordings, stack_features

type Datasets = Mapping[str, ViewsByClass]

FIT_SEED_COUNT = 3
PRIOR_RANK = 192
PRIOR_NOISE_VARIANCE = 0.0007
# The gain from accepting a view, by column of `Decisions.weights`. A wrong name costs more than a question.
ACCEPTANCE_GAINS = (-0.6, 0.5, 0.0, -0.5, 0.5)
SMOOTHING_DISTANCE = 0.01  # makes the gain differentiable in the radius
INITIAL_RULE = RadiusRule(0.05, 0.4, -0.3, 0.7, 0.1, 0.3)


def get_source(dataset_name: str) -> str:
    """Return a key that data sets from the same images share."""
    return dataset_name.partition("_")[0]


def exclude_source(datasets: Datasets, source: str) -> Datasets:
    return {name: classes for name, classes in datasets.items() if get_source(name) != source}


def fit_prior(datasets: Datasets) -> np.ndarray:
    """Return the prior for the mean within-class covariance of `datasets`."""
    rows = []
    for classes in datasets.values():
        for recordings in classes.values():
            descriptors = compute_descriptors(stack_features([view for views in recordings for view in views]))
            rows.append((descriptors - descriptors.mean(0)) / (len(descriptors) * len(classes) * len(datasets)) ** 0.5)
    residuals = np.vstack(rows)
    eigenvalues, eigenvectors = np.linalg.eigh(residuals.T @ residuals)
    removed_fractions = 1 - (1 + eigenvalues[-PRIOR_RANK:].clip(0) / PRIOR_NOISE_VARIANCE) ** -0.5
    return np.ascontiguousarray((eigenvectors[:, -PRIOR_RANK:] * np.sqrt(removed_fractions)).T)


def collect_samples(pnn: ExemplarPnn, split: Split, weight: float) -> np.ndarray:
    """Return a row per decision: its gain, the distance to the winning lesson, and that lesson's statistics."""
    queries = pnn.compute_descriptors(stack_features(split.test_views))
    distances = []
    statistics = []
    for views in split.training_views:
        descriptors = pnn.compute_descriptors(stack_features(views))
        distances.append(compute_distances(*fit_component(descriptors), queries))
        statistics.append(
            compute_lesson_statistics(descriptors, list_recordings(views), get_mean_homogeneity(stack_features(views)))
        )
    matrix = np.column_stack(distances)
    decisions = run_protocols(split, build_max_logit_scorer(-matrix, matrix))
    gains = weight * decisions.weights @ ACCEPTANCE_GAINS
    return np.column_stack([gains, decisions.scores, np.array(statistics)[decisions.winners]])[gains != 0]


def fit_pnn(datasets: Datasets, framings: Datasets) -> ExemplarPnn:
    """Fit the prior to `datasets` and `framings`, and the rule to distances under priors that omit their data set."""
    prior_datasets = {**datasets, **framings}
    sources = list(map(get_source, datasets))
    samples = []
    for name, classes in datasets.items():
        pnn = ExemplarPnn(prior=fit_prior(exclude_source(prior_datasets, get_source(name))))
        for view_count in SEED_COUNTS:
            for split in list_splits(classes, view_count, FIT_SEED_COUNT):
                samples.append(collect_samples(pnn, split, 1 / sources.count(get_source(name))))
    gains, distances, *statistics = np.vstack(samples).T

    def compute_loss(constants: np.ndarray) -> float:
        radii = RadiusRule(*constants).compute_radius(LessonStatistics(*statistics))
        return -float((gains * expit((radii - distances) / SMOOTHING_DISTANCE)).sum()) / len(datasets)

    constants = minimize(compute_loss, INITIAL_RULE, method="BFGS", options={"eps": 1e-4, "maxiter": 25}).x
    return ExemplarPnn(prior=fit_prior(prior_datasets), radius_rule=RadiusRule(*constants.round(3).tolist()))
