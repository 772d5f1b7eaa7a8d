"""Calibration of a sensor: the confidence below which it answers unknown, and its reliability for each class."""

import numpy as np

from sals_ros.core.class_mask import UNLABELED
from sals_ros.segmentation.drmn.metrics import ConfusionMatrix

MAX_MIOU_COST = 2.0  # points; an unknown pixel counts as an error
CANDIDATE_THRESHOLDS = np.arange(1, 71) / 100  # higher ones would only widen the seams between classes
PRIOR_RELIABILITY = 0.3  # the IoU of a class that neither occurs nor is predicted
PRIOR_PIXEL_FRACTION = 0.001  # the weight of that prior, relative to all counted pixels


class ThresholdCalibrator:
    """Keeps a confusion matrix for each interval between the `CANDIDATE_THRESHOLDS`."""

    def __init__(self, class_count: int) -> None:
        self._class_count = class_count
        self._counts = np.zeros((len(CANDIDATE_THRESHOLDS) + 1, class_count, class_count), np.int64)

    def add(self, truth: np.ndarray, prediction: np.ndarray, confidence: np.ndarray) -> None:
        """Count three equally shaped arrays. Pixels without a class in `truth` are skipped."""
        is_labeled = (truth >= 0) & (truth != UNLABELED)
        intervals = np.searchsorted(CANDIDATE_THRESHOLDS, confidence[is_labeled], "right")
        codes = np.ravel_multi_index((intervals, truth[is_labeled], prediction[is_labeled]), self._counts.shape)
        self._counts += np.bincount(codes, minlength=self._counts.size).reshape(self._counts.shape)

    def compute_miou(self, threshold: float = 0.0) -> float:
        """Return the mIoU in per cent if pixels below `threshold`, which is 0 or a candidate, are unknown."""
        first_interval = np.searchsorted(CANDIDATE_THRESHOLDS, threshold, "right")
        confusion = ConfusionMatrix(self._class_count)
        confusion.counts[:, :-1] = self._counts[first_interval:].sum(0)
        confusion.counts[:, -1] = self._counts[:first_interval].sum((0, 2))
        return confusion.compute_miou()

    def estimate_reliabilities(self) -> tuple[float, ...]:
        """Return each class's closed-set IoU from 0 to 1, which tends to `PRIOR_RELIABILITY` for few pixels."""
        counts = self._counts.sum(0)
        unions = counts.sum(0) + counts.sum(1) - counts.diagonal()
        prior_count = max(PRIOR_PIXEL_FRACTION * counts.sum(), 1)
        return tuple(((counts.diagonal() + PRIOR_RELIABILITY * prior_count) / (unions + prior_count)).tolist())

    def select_threshold(self) -> float:
        """Return the highest threshold that costs at most `MAX_MIOU_COST`, or 0."""
        min_miou = self.compute_miou() - MAX_MIOU_COST
        return next((float(value) for value in CANDIDATE_THRESHOLDS[::-1] if self.compute_miou(value) >= min_miou), 0.0)
