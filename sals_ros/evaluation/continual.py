"""The thesis's class-incremental protocol: train the classes one at a time, and test all classes after each."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sals_ros.core.crop import extract_crop
from sals_ros.core.errors import SalsError
from sals_ros.core.progress import Progress, no_progress
from sals_ros.core.settings import RecognitionSettings
from sals_ros.evaluation.metrics import METRIC_NAMES, UNKNOWN, Trial
from sals_ros.io.image_paths import list_images, read_image
from sals_ros.recognition.backbone import Backbone
from sals_ros.recognition.learner import Learner
from sals_ros.recognition.recogniser import MAX_LESSON_VIEWS
from sals_ros.recognition.views import View

PathsByClass = dict[str, list[list[Path]]]  # the image paths of each recording of each class
ViewsByClass = dict[str, list[list[View]]]

DATASET_LAYOUT = "<class>/<recording>/<image>"
ABLATIONS: dict[str, dict[str, Any]] = {
    **{f"crop {size} px": {"crop_size": size} for size in (224, 280, 336, 392)},
    **{f"{loss} + {score}": {"loss": loss, "score": score} for loss in ("ce", "bce") for score in ("msp", "max_logit")},
    "ResNet-50, single layer": {"backbone": "microsoft/resnet-50", "column": "single_layer"},
    "DINOv2, single layer": {"column": "single_layer"},
    "DINOv2, multilayer": {},
    "with lateral connections": {"lateral": True},
}


def list_class_images(directory: Path) -> PathsByClass:
    """List a dataset in `DATASET_LAYOUT`, which needs at least two classes and two recordings of each."""
    if not directory.is_dir():
        raise SalsError(f"{directory} is not a directory")
    classes: dict[str, dict[str, list[Path]]] = {}
    for path in list_images(directory, recursive=True):
        parts = path.relative_to(directory).parts
        if len(parts) != 3:
            raise SalsError(f"{path} is not laid out as {DATASET_LAYOUT} under {directory}")
        class_name, recording_name, _ = parts
        classes.setdefault(class_name, {}).setdefault(recording_name, []).append(path)
    if len(classes) < 2:
        raise SalsError(f"{directory} must hold at least two classes, as {DATASET_LAYOUT}")
    for class_name, recordings in classes.items():
        if len(recordings) < 2:
            raise SalsError(f"class '{class_name}' has one recording; a second is required as held-out test data")
    return {class_name: list(recordings.values()) for class_name, recordings in classes.items()}


@dataclass(frozen=True)
class Split:
    class_names: list[str]  # of the classes, in training order
    training_views: list[list[View]]  # the training views of each class
    test_views: list[View]
    test_class_ids: np.ndarray  # the index into `class_names` of each test view


def split_recordings(classes: ViewsByClass, seed: int, shots: int | None = None) -> Split:
    """Assign half of each class's recordings, rounded up, to training, and sample at most `shots` views from them."""
    rng = np.random.default_rng(seed)
    class_names = rng.permutation(list(classes)).tolist()
    training_sets = []
    test_sets = []
    for name in class_names:
        recordings = classes[name]
        training_indices, test_indices = np.array_split(rng.permutation(len(recordings)), 2)
        candidates = [view for index in sorted(training_indices) for view in recordings[index]]
        view_count = min(shots or len(candidates), MAX_LESSON_VIEWS)
        selected_indices = rng.permutation(len(candidates))[:view_count]
        training_sets.append([candidates[index] for index in sorted(selected_indices)])
        test_sets.append([view for index in sorted(test_indices) for view in recordings[index]])
    test_views = [view for views in test_sets for view in views]
    test_class_ids = np.repeat(np.arange(len(class_names)), [len(views) for views in test_sets])
    return Split(class_names, training_sets, test_views, test_class_ids)


class Experiment:
    """Runs trials on one dataset. Embeddings are cached per backbone."""

    def __init__(self, classes: PathsByClass, progress: Progress = no_progress) -> None:
        self._classes = classes
        self._progress = progress
        self._embeddings: dict[Backbone, tuple[ViewsByClass, float]] = {}
        self._crops: dict[Path, np.ndarray] = {}

    def get_embeddings(self, learner: Learner) -> tuple[ViewsByClass, float]:
        """Return the views from the backbone of `learner`, and its mean time per view in seconds."""
        if learner.backbone not in self._embeddings:
            self._embeddings[learner.backbone] = self._embed_images(learner)
        return self._embeddings[learner.backbone]

    def run_trials(
        self, settings: RecognitionSettings, seed_count: int, shots: int | None = None, only: Sequence[str] = ()
    ) -> dict:
        """Run one trial per seed and return the contents of metrics.json. `only` selects a subset of the classes."""
        learner = Learner(settings)
        classes, seconds_per_view = self.get_embeddings(learner)
        classes = {name: classes[name] for name in only or classes}
        runs = [
            run_trial(learner, split_recordings(classes, seed, shots), seconds_per_view)
            for seed in self._progress(range(seed_count), "Teaching")
        ]
        means = {key: np.mean([run[key] for run in runs], axis=0).tolist() for key in runs[0] if key != "order"}
        deviations = {key: float(np.std([run[key] for run in runs])) for key in METRIC_NAMES}
        setting_values = settings.model_dump(include=set(RecognitionSettings.model_fields) - {"store"})
        return means | {"deviation": deviations, "shots": shots, "settings": setting_values, "runs": runs}

    def _embed_images(self, learner: Learner) -> tuple[ViewsByClass, float]:
        paths = [path for recordings in self._classes.values() for recording in recordings for path in recording]
        self._crops = self._crops or {path: extract_crop(read_image(path)) for path in paths}
        start = time.perf_counter()
        views = {path: learner.embed_crops([self._crops[path]])[0] for path in self._progress(paths, "Embedding")}
        seconds_per_view = (time.perf_counter() - start) / len(paths)
        classes = {
            name: [
                [views[path]._replace(recording=recording_index) for path in recording]
                for recording_index, recording in enumerate(recordings)
            ]
            for name, recordings in self._classes.items()
        }
        return classes, seconds_per_view


def run_trial(learner: Learner, data: Split, seconds_per_view: float) -> dict[str, Any]:
    """Train the classes of `data` in order. Reported times include `seconds_per_view` for the backbone."""
    pnn = learner.empty_pnn
    predictions = []
    scores = []
    costs = []
    for views in data.training_views:
        start = time.perf_counter()
        column = learner.train_column(pnn, views)
        stored_views = learner.encode_stored_views(views)
        pnn = pnn.append_columns([column])
        training_end = time.perf_counter()
        votes = [pnn.vote(view.form_features) for view in data.test_views]
        test_seconds = time.perf_counter() - training_end
        predictions.append([UNKNOWN if vote.column is None else vote.column for vote in votes])
        scores.append([vote.score for vote in votes])
        costs.append(
            {
                "parameters_per_class": sum(weight.size for weight in column.weights.values()),
                "column_bytes_per_class": sum(weight.nbytes for weight in column.weights.values()),
                "crop_bytes_per_class": sum(len(view.crop) for view in stored_views),
                "lesson_seconds": training_end - start + len(views) * seconds_per_view,
                "classification_seconds": test_seconds / len(votes) + seconds_per_view,
            }
        )
    trial = Trial(data.test_class_ids, np.array(predictions), np.array(scores))
    accuracy, rejection_rate = trial.compute_matrices()
    return {
        **trial.compute_summary(),
        **{key: float(np.mean([cost[key] for cost in costs])) for key in costs[0]},
        "order": data.class_names,
        "accuracy_matrix": accuracy.tolist(),
        "ood_matrix": rejection_rate.tolist(),
    }
