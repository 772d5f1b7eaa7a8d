"""Open-set recognition on classes that no constant was fitted to, against the thesis's rule and Mahalanobis.

python -m benchmarks.recognition [default] [halves] [mahalanobis] [thesis] [fit] [DATASET...] [SETTING=VALUE...]

`fit` rewrites the covariance prior and prints the constants of `RadiusRule`.
"""

import sys
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from safetensors.numpy import save_file
from sklearn.covariance import ledoit_wolf_shrinkage

from benchmarks.recognition_data import DATASETS, FRAMING_DATASET, load_views
from benchmarks.recognition_fit import Datasets, exclude_source, fit_pnn, get_source
from benchmarks.recognition_protocol import (
    SEED_COUNTS,
    Decisions,
    Rates,
    Scorer,
    average_decisions,
    build_max_logit_scorer,
    find_best_threshold,
    find_look_alikes,
    list_splits,
    run_protocols,
)
from benchmarks.report import print_table
from sals_ros.core.settings import load_settings
from sals_ros.evaluation.continual import Split
from sals_ros.recognition.classifiers.calibration import PRIOR_PATH
from sals_ros.recognition.classifiers.exemplar_pnn import ExemplarPnn, compute_component_logits, get_object_coverages
from sals_ros.recognition.features import compute_descriptors
from sals_ros.recognition.learner import Learner
from sals_ros.recognition.views import list_recordings, stack_features

THESIS_SEED_COUNTS = SEED_COUNTS | {5: 1, 1: 1}  # a lesson of few views embeds up to 19 augmented copies
# One half of each data set's classes. Look-alikes stay in one half, and three classes are too few to divide.
FIRST_HALVES = {
    "kth_tips": ("corduroy", "cotton", "sandpaper"),
    "camvid_crops": ("building", "road", "sidewalk", "sky"),
    "ycor_windows": ("sky", "trail"),
    "ycor_regions": ("sky", "trail"),
    "nyuv2_regions": ("bed", "chair", "sofa"),
    "mfnet_regions": (),
    "eth80": ("car", "cow", "dog"),
}


def build_exemplar_scorer(pnn: ExemplarPnn, split: Split) -> Scorer:
    """Return the vote of `pnn` for all test views at once, without its rule for corrections."""
    columns = [
        pnn.train([view.form_features for view in views], list_recordings(views)) for views in split.training_views
    ]
    forms = [
        pnn.compute_descriptors(np.stack([view.form_features[row] for view in split.test_views])) for row in (0, -1)
    ]
    coverages = np.array([get_object_coverages(view.form_features)[0] for view in split.test_views])
    logits = np.column_stack(
        [np.vstack([compute_component_logits(column, form, coverages) for form in forms]).max(0) for column in columns]
    )
    return build_max_logit_scorer(logits, logits - [column.low for column in columns])


def build_thesis_scorer(learner: Learner, split: Split) -> Scorer:
    pnn = learner.empty_pnn
    columns = []
    for views in split.training_views:
        columns.append(learner.train_column(pnn, views))
        pnn = pnn.append_columns(columns[-1:])
    logits = np.stack([pnn.compute_logits(view.feature) for view in split.test_views])
    lows, highs = np.array([(column.low, column.high) for column in columns]).T
    return build_max_logit_scorer(logits, np.minimum(logits - lows, highs - logits))


def build_mahalanobis_scorer(split: Split) -> Scorer:
    """Use one shrunk covariance for all taught classes, at unit trace so that one threshold fits every lesson."""
    classes = [compute_descriptors(stack_features(views)) for views in split.training_views]
    means = np.stack([descriptors.mean(0) for descriptors in classes])
    queries = compute_descriptors(stack_features(split.test_views))

    def score_views(taught_ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        residuals = np.vstack([classes[index] - means[index] for index in taught_ids])
        shrinkage = max(ledoit_wolf_shrinkage(residuals, assume_centered=True), 1e-3)
        residuals *= np.sqrt((1 - shrinkage) / np.square(residuals).sum())
        noise_variance = shrinkage / residuals.shape[1]
        # By the Woodbury identity, which needs only the Gram matrix of the residuals.
        gram = residuals @ residuals.T + noise_variance * np.eye(len(residuals), dtype=np.float32)
        axes = np.linalg.solve(np.linalg.cholesky(gram), residuals)
        projections = queries @ axes.T
        distances = np.column_stack(
            [
                np.square(queries - mean).sum(1) - np.square(projections - axes @ mean).sum(1)
                for mean in means[taught_ids]
            ]
        )
        return taught_ids[distances.argmin(1)], -distances.min(1) / noise_variance

    return score_views


def evaluate_splits(splits: list[Split], build_scorer: Callable[[Split], Scorer]) -> Decisions:
    return average_decisions([run_protocols(split, build_scorer(split)) for split in splits])


def print_rates(title: str, rates_by_dataset: Mapping[str, Rates]) -> None:
    rows = {**rates_by_dataset, "Mean": np.mean(list(rates_by_dataset.values()), axis=0)}
    print_table((title, *Rates._fields), [(name, *(f"{rate:.1f}" for rate in rates)) for name, rates in rows.items()])
    sys.stdout.flush()


def evaluate_default(datasets: Datasets, framings: Datasets) -> None:
    """Score each data set with constants that were fitted to the other data sets."""
    pnns = {
        source: fit_pnn(exclude_source(datasets, source), exclude_source(framings, source))
        for source in dict.fromkeys(map(get_source, datasets))
    }
    for view_count in SEED_COUNTS:
        rates = {
            name: evaluate_splits(
                list_splits(classes, view_count), partial(build_exemplar_scorer, pnns[get_source(name)])
            ).compute_rates()
            for name, classes in datasets.items()
        }
        print_rates(f"default, {view_count} views", rates)


def select_half(datasets: Datasets, is_first: bool) -> Datasets:
    halves = {
        name: {key: views for key, views in classes.items() if (key in FIRST_HALVES[name]) == is_first}
        for name, classes in datasets.items()
    }
    return {name: classes for name, classes in halves.items() if classes}


def evaluate_halves(datasets: Datasets) -> None:
    """Score each half of every data set's classes with constants that were fitted to the other halves."""
    folds = [
        (fit_pnn(select_half(datasets, not is_first), {}), select_half(datasets, is_first))
        for is_first in (True, False)
    ]
    for view_count in SEED_COUNTS:
        parts: dict[str, list[Decisions]] = {name: [] for name in datasets}
        for pnn, held_out in folds:
            for name, classes in held_out.items():
                splits = list_splits(classes, view_count)
                parts[name].append(evaluate_splits(splits, partial(build_exemplar_scorer, pnn)))
        rates = {name: average_decisions(decisions).compute_rates() for name, decisions in parts.items()}
        print_rates(f"default on halves, {view_count} views", rates)


def evaluate_mahalanobis(datasets: Datasets) -> None:
    """For each view count, use the one threshold that is best on the test images of all data sets."""
    for view_count in [count for count in SEED_COUNTS if count > 1]:
        decisions = {
            name: evaluate_splits(list_splits(classes, view_count), build_mahalanobis_scorer)
            for name, classes in datasets.items()
        }
        threshold = find_best_threshold(average_decisions(list(decisions.values())))
        rates = {name: part.compute_rates(threshold) for name, part in decisions.items()}
        print_rates(f"Mahalanobis, {view_count} views", rates)


def evaluate_thesis(datasets: Datasets) -> None:
    """Use the look-alikes of `datasets`, so that every method gets the same tasks."""
    learner = Learner(load_settings("thesis", accelerate=True))
    thesis_datasets = {name: load_views(name, learner) for name in datasets}
    for view_count, seed_count in THESIS_SEED_COUNTS.items():
        rates = {}
        for name, classes in thesis_datasets.items():
            look_alikes = map(find_look_alikes, list_splits(datasets[name], view_count, seed_count))
            parts = [
                run_protocols(split, build_thesis_scorer(learner, split), class_ids)
                for split, class_ids in zip(list_splits(classes, view_count, seed_count), look_alikes, strict=True)
            ]
            rates[name] = average_decisions(parts).compute_rates()
        print_rates(f"thesis, {view_count} views", rates)


def write_constants(datasets: Datasets, framings: Datasets, learner: Learner) -> None:
    pnn = fit_pnn(datasets, framings)
    save_file({learner.backbone.weights_fingerprint: np.array(pnn.prior, np.float16)}, PRIOR_PATH)
    print(pnn.radius_rule)


def main(arguments: list[str]) -> None:
    overrides: dict[str, Any] = dict(argument.split("=", 1) for argument in arguments if "=" in argument)
    learner = Learner(load_settings(**overrides))
    framings = {FRAMING_DATASET: load_views(FRAMING_DATASET, learner)}
    commands: dict[str, Callable[[Datasets], None]] = {
        "default": partial(evaluate_default, framings=framings),
        "halves": evaluate_halves,
        "mahalanobis": evaluate_mahalanobis,
        "thesis": evaluate_thesis,
    }
    names = [argument for argument in arguments if "=" not in argument and argument not in DATASETS] or list(commands)
    commands["fit"] = partial(write_constants, framings=framings, learner=learner)
    if unknown_names := set(names) - commands.keys():
        sys.exit(f"unknown command {min(unknown_names)}; choose from {', '.join(commands)}")
    datasets = {name: load_views(name, learner) for name in [key for key in DATASETS if key in arguments] or DATASETS}
    for name in names:
        commands[name](datasets)


if __name__ == "__main__":
    main(sys.argv[1:])
