"""Scoring of dense labels against label images."""

import heapq
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sals_ros.core.class_mask import UNKNOWN_ID, UNLABELED
from sals_ros.core.class_names import get_name_key
from sals_ros.core.errors import SalsError
from sals_ros.core.frame import encode_jpeg, limit_size
from sals_ros.core.segmentation import Segmentation
from sals_ros.io.labeled_images import Example
from sals_ros.io.labels import resize_labels
from sals_ros.io.message_decoding import to_rgb
from sals_ros.segmentation.few_shot.segmenter import Segmenter
from sals_ros.visualization.segmentation_overlay import draw_segmentation

WORST_IMAGE_COUNT = 6
PANEL_SIDE = 480  # pixels


class ScoredImage(NamedTuple):
    error_fraction: float  # of the scored pixels
    name: str
    jpeg: bytes  # the ground truth beside the prediction


def divide(numerator: Any, denominator: Any) -> float | None:
    return float(numerator / denominator) if denominator else None


class SegmentationMetrics:
    """Pixel counts by true class and predicted class. Classes are matched by name; an unmatched one is untaught."""

    def __init__(
        self,
        ids_by_name: Mapping[str, Sequence[int]],
        taught_names: Mapping[int, str],
        ground_names: Collection[str] = (),
        hazard_names: Collection[str] = (),
    ) -> None:
        """`ids_by_name` describes the label images, and `taught_names` the predictions, by class id.

        Without `hazard_names`, every class that is not in `ground_names` is a hazard.
        """
        self.true_names = list(ids_by_name)
        self.predicted_names = {UNKNOWN_ID: "unknown", **taught_names}
        true_keys = [get_name_key(name) for name in self.true_names]
        taught_ids = {get_name_key(name): class_id for class_id, name in taught_names.items()}
        for name in (*ground_names, *hazard_names):
            if get_name_key(name) not in (*true_keys, *taught_ids):
                raise SalsError(f"'{name}' is neither in the class list nor taught")
        self.expected_ids = np.array([taught_ids.get(key, UNKNOWN_ID) for key in true_keys], np.uint16)
        if not self.expected_ids.any():
            raise SalsError(
                f"none of the classes is taught; the store has {', '.join(taught_names.values()) or 'none'}"
            )
        ground_keys = set(map(get_name_key, ground_names))
        hazard_keys = set(map(get_name_key, hazard_names)) or set(true_keys) - ground_keys
        if shared_keys := ground_keys & hazard_keys:
            raise SalsError(f"'{min(shared_keys)}' cannot be both ground and a hazard")
        self._ground_ids = [class_id for key, class_id in taught_ids.items() if key in ground_keys]
        self._is_ground = np.array([key in ground_keys for key in true_keys])
        self._is_hazard = np.array([key in hazard_keys for key in true_keys])
        self._rows = np.full(UNLABELED + 1, len(true_keys))  # by label id; the last row is not scored
        for row, ids in enumerate(ids_by_name.values()):
            self._rows[list(ids)] = row
        self._counts = np.zeros((len(true_keys) + 1, max(self.predicted_names) + 1), np.int64)

    def add_image(self, truth: np.ndarray, prediction: np.ndarray) -> float:
        """Count one image. Return the fraction of its scored pixels that are wrong; unknown is right if untaught."""
        codes = self._rows[truth] * self._counts.shape[1] + prediction
        counts = np.bincount(codes.ravel(), minlength=self._counts.size).reshape(self._counts.shape)
        self._counts += counts
        correct_count = counts[np.arange(len(self.true_names)), self.expected_ids].sum()
        return divide(counts[:-1].sum() - correct_count, counts[:-1].sum()) or 0.0

    def convert_truth(self, truth: np.ndarray) -> Segmentation:
        """Return `truth` in the predictions' ids. Untaught and unscored pixels are unknown."""
        class_ids = np.append(self.expected_ids, np.uint16(UNKNOWN_ID))[self._rows[truth]]
        return Segmentation(class_ids, truth.shape, names=self.predicted_names)

    def compute_summary(self) -> dict[str, Any]:
        """Return fractions from 0 to 1, or None where no pixel applies. IoU counts unknown as wrong."""
        counts = self._counts[:-1]
        totals = counts.sum(1)
        is_taught = self.expected_ids != UNKNOWN_ID
        correct = counts[np.arange(len(counts)), self.expected_ids]
        unions = totals + counts.sum(0)[self.expected_ids] - correct
        ground_counts = counts[:, self._ground_ids].sum(1)
        is_hazard = self._is_hazard & bool(self._ground_ids)
        classes: dict[str, dict[str, Any]] = {
            name: {
                "taught": bool(is_taught[row]),
                "label": self.predicted_names[self.expected_ids[row]],  # the right prediction
                "pixels": int(totals[row]),
                "iou": divide(correct[row], unions[row]) if is_taught[row] else None,
                "unknown": divide(counts[row, UNKNOWN_ID], totals[row]),
                "called_ground": divide(ground_counts[row], totals[row]) if self._ground_ids else None,
                "predictions": {
                    self.predicted_names[key]: int(counts[row, key]) for key in np.flatnonzero(counts[row]).tolist()
                },
            }
            for row, name in enumerate(self.true_names)
            if totals[row]
        }
        ious = [entry["iou"] for entry in classes.values() if entry["taught"]]
        return {
            "miou": divide(sum(ious), len(ious)),
            "accuracy": divide(correct[is_taught].sum(), totals[is_taught].sum()),
            "unknown": divide(counts[:, UNKNOWN_ID].sum(), totals.sum()),
            "untaught_called_unknown": divide(correct[~is_taught].sum(), totals[~is_taught].sum()),
            "hazard_called_ground": divide(ground_counts[is_hazard].sum(), totals[is_hazard].sum()),
            "ground_kept": divide(ground_counts[self._is_ground].sum(), totals[self._is_ground].sum()),
            "ground": [self.predicted_names[class_id] for class_id in self._ground_ids],
            "hazards": [name for name, flag in zip(self.true_names, is_hazard, strict=True) if flag],
            "classes": classes,
        }


def evaluate_examples(
    segmenter: Segmenter, examples: Iterable[Example], metrics: SegmentationMetrics
) -> tuple[dict[str, Any], list[ScoredImage]]:
    """Score each example on its own, at its label image's size. Return the summary and the worst images."""
    durations = []
    worst_images: list[ScoredImage] = []
    for example in examples:
        image = to_rgb(*example.image)
        start = time.perf_counter()
        segmentation = segmenter.segment(image)
        labels = segmentation.labels
        durations.append(time.perf_counter() - start)
        error_fraction = metrics.add_image(example.labels, labels)
        if len(worst_images) < WORST_IMAGE_COUNT or error_fraction > worst_images[-1].error_fraction:
            panel = limit_size(image, PANEL_SIDE)
            truth = metrics.convert_truth(resize_labels(example.labels, *panel.shape[1::-1]))
            jpeg = encode_jpeg(np.hstack([draw_segmentation(panel, item) for item in (truth, segmentation)]))
            candidates = [*worst_images, ScoredImage(error_fraction, Path(example.source).name, jpeg)]
            worst_images = heapq.nlargest(WORST_IMAGE_COUNT, candidates)
    timing = {"images": len(durations), "ms_per_image": 1e3 * float(np.median(durations))}
    return timing | metrics.compute_summary(), worst_images
