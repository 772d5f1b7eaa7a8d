"""Intersection over union of label images."""

import numpy as np

from sals_ros.core.class_mask import UNLABELED
from sals_ros.segmentation.drmn.segmentation import Segmentation


class ConfusionMatrix:
    """Pixel counts by true class (row) and predicted class (column). The last column counts unlabelled predictions."""

    def __init__(self, class_count: int) -> None:
        self.counts = np.zeros((class_count, class_count + 1), np.int64)

    def add(self, truth: np.ndarray, prediction: np.ndarray) -> None:
        """Count two equally shaped arrays of ids from 0 to 255. Pixels that are unlabelled in `truth` are skipped."""
        pair_codes = truth.astype(np.uint16) << 8 | prediction.astype(np.uint8)
        class_count = len(self.counts)
        pair_counts = np.bincount(pair_codes.ravel(), minlength=2**16).reshape(256, 256)[:class_count]
        self.counts += np.column_stack([pair_counts[:, :class_count], pair_counts[:, class_count:].sum(1)])

    def compute_iou(self) -> dict[int, float]:
        """Return the IoU in per cent of each class that occurs in the ground truth."""
        intersections = self.counts.diagonal()
        true_counts = self.counts.sum(1)
        unions = true_counts + self.counts.sum(0)[:-1] - intersections
        class_ids = np.flatnonzero(true_counts).tolist()
        return {class_id: float(100 * intersections[class_id] / unions[class_id]) for class_id in class_ids}

    def compute_miou(self) -> float:
        """Return the mean IoU in per cent, or 0 if no pixel was counted."""
        return float(np.mean(list(self.compute_iou().values()) or [0]))


class SegmentationMetrics:
    """Scores with unknown as an error, and as if it were off. Pixels without a valid sensor value are not counted."""

    def __init__(self, class_count: int) -> None:
        self.confusion = ConfusionMatrix(class_count)
        self.closed_set_confusion = ConfusionMatrix(class_count)

    def add(self, truth: np.ndarray, segmentation: Segmentation) -> None:
        truth = np.where(segmentation.closed_set_labels == UNLABELED, UNLABELED, truth)
        self.confusion.add(truth, segmentation.labels)
        self.closed_set_confusion.add(truth, segmentation.closed_set_labels)

    def compute_unknown_fraction(self) -> float:
        """Return the fraction of the counted pixels that is unknown."""
        counts = self.confusion.counts
        return int(counts[:, -1].sum()) / max(int(counts.sum()), 1)
