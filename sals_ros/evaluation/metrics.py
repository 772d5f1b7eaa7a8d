"""The thesis's metrics of continual learning and out-of-distribution detection, all in per cent."""

from dataclasses import dataclass

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score, roc_curve

UNKNOWN = -1  # the predicted class id of a rejected image
METRIC_NAMES = ("error", "A", "A_OOD", "BWT", "REM", "FPR95", "AUROC", "AUPR")


def compute_matrix_scores(accuracy: np.ndarray, rejection_rate: np.ndarray) -> dict[str, float]:
    """Reduce two NxN matrices, in which row i is measured after training class i and column j on class j."""
    class_count = len(accuracy)
    known_accuracy = float(accuracy[np.tril_indices(class_count)].mean())
    unknown_accuracy = float(rejection_rate[np.triu_indices(class_count, 1)].mean())
    backward_transfer = float((accuracy - accuracy.diagonal())[np.tril_indices(class_count, -1)].mean())
    return {
        "error": 100 - (known_accuracy + unknown_accuracy) / 2,
        "A": known_accuracy,
        "A_OOD": unknown_accuracy,
        "BWT": backward_transfer,
        "REM": 100 + min(backward_transfer, 0.0),
    }


def compute_detection_scores(is_unknown: np.ndarray, scores: np.ndarray) -> dict[str, float]:
    """Measure how well low `scores` detect the unknown images, which are the positive class."""
    false_positive_rates, recalls, _ = roc_curve(is_unknown, -scores, drop_intermediate=False)
    return {
        "FPR95": 100 * float(false_positive_rates[np.searchsorted(recalls, 0.95)]),
        "AUROC": 100 * float(roc_auc_score(is_unknown, -scores)),
        "AUPR": 100 * float(average_precision_score(is_unknown, -scores)),
    }


@dataclass(frozen=True)
class Trial:
    """The predictions for M test images after training each of N classes. Class ids follow the training order."""

    truth: np.ndarray  # M class ids
    predictions: np.ndarray  # NxM predicted class ids or UNKNOWN
    scores: np.ndarray  # NxM

    def compute_matrices(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the NxN accuracies, and the rejection rates of the classes that are not yet trained."""
        image_weights = np.eye(len(self.predictions))[self.truth] * 100 / np.bincount(self.truth)
        accuracy = (self.predictions == self.truth) @ image_weights
        rejection_rate = np.triu((self.predictions == UNKNOWN) @ image_weights, 1)
        return accuracy, rejection_rate

    def compute_summary(self) -> dict[str, float]:
        """Return all `METRIC_NAMES`. Detection metrics are averaged over the steps that have unknown classes."""
        steps = [compute_detection_scores(self.truth > step, scores) for step, scores in enumerate(self.scores[:-1])]
        detection_means = {key: float(np.mean([step[key] for step in steps])) for key in steps[0]}
        return compute_matrix_scores(*self.compute_matrices()) | detection_means
