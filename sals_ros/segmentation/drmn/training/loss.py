"""The training loss of the classes and of the unknown output."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sals_ros.core.class_mask import UNLABELED
from sals_ros.segmentation.drmn.training.batches import Task
from sals_ros.segmentation.drmn.training.dataset import UNOBSERVED

UNKNOWN_LOSS_WEIGHT = 1.0
SEAM_FRACTION = 1 / 60  # of the image's height; label images often leave seams between two classes unlabelled


class SegmentationLoss:
    def __init__(self, tasks: Sequence[Task], device: torch.device) -> None:
        self._class_weights = torch.tensor(compute_class_weights(tasks), dtype=torch.float32, device=device)

    def __call__(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Return the loss of N x outputs x h x w `logits`. `labels` may be larger by an integer factor."""
        step = labels.shape[1] // logits.shape[2]
        labels = labels[:, step // 2 :: step, step // 2 :: step]
        class_count = len(self._class_weights)
        is_labeled = (labels != UNLABELED) & (labels != UNOBSERVED)
        class_logits = logits[:, :class_count].float()
        loss_sum = functional.cross_entropy(
            class_logits,
            labels.where(is_labeled, UNLABELED),
            self._class_weights,
            ignore_index=UNLABELED,
            reduction="sum",
        )
        loss = loss_sum / self._class_weights[labels[is_labeled]].sum().clamp(min=1)
        if logits.shape[1] > class_count:
            loss = loss + UNKNOWN_LOSS_WEIGHT * compute_unknown_loss(logits[:, class_count].float(), labels, is_labeled)
        return loss


def compute_unknown_loss(logits: Tensor, labels: Tensor, is_labeled: Tensor) -> Tensor:
    """Return the binary cross-entropy of unlabelled against labelled pixels. Unlabelled seams do not count."""
    radius = max(1, round(SEAM_FRACTION * labels.shape[1]))
    is_near_class = functional.max_pool2d(is_labeled.float(), 2 * radius + 1, 1, radius) > 0
    is_unknown = (labels == UNLABELED) & ~is_near_class
    return functional.binary_cross_entropy_with_logits(logits, is_unknown.float(), (is_labeled | is_unknown).float())


def compute_class_weights(tasks: Sequence[Task]) -> np.ndarray:
    """Weight rare classes up to eight times more than frequent ones, because mIoU counts all classes equally."""
    class_count = len(tasks[0].sensor.classes)
    pixel_counts = np.sum([task.dataset.pixel_counts[:class_count] for task in tasks], 0)
    return 1 / np.log(1.1 + pixel_counts / pixel_counts.sum())
