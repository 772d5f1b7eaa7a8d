"""The output of a sensor, or of several fused sensors, for one frame."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from sals_ros.core.class_mask import UNLABELED


@dataclass(frozen=True, eq=False)
class Segmentation:
    closed_set_labels: np.ndarray  # HxW uint8: the most probable class; UNLABELED where there is no valid value
    probabilities: np.ndarray  # classes x h x w; the remainder of their sum is the probability of no class
    unknown_threshold: float  # a pixel is unknown if its highest probability is lower
    has_signal: bool = True  # False for a uniform image, as from a covered lens

    @cached_property
    def labels(self) -> np.ndarray:
        """HxW uint8 class ids; UNLABELED where the pixel is unknown or has no valid value."""
        if not self.unknown_threshold:
            return self.closed_set_labels
        is_known = self._resize(self.probabilities.max(0)) >= self.unknown_threshold
        return np.where(is_known, self.closed_set_labels, np.uint8(UNLABELED))

    def confidence(self) -> np.ndarray:
        """Return the predicted class's probability as HxW uint8 from 0 to 255; 0 where `labels` is UNLABELED."""
        confidence = self._resize(cv2.convertScaleAbs(self.probabilities.max(0), alpha=255))
        confidence[self.labels == UNLABELED] = 0
        return confidence

    def _resize(self, image: np.ndarray) -> np.ndarray:
        return cv2.resize(image, self.closed_set_labels.shape[::-1])
