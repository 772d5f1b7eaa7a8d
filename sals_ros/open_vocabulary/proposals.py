"""Region proposals: SAM's masks at the peaks of a similarity map."""

from typing import NamedTuple

import cv2
import numpy as np

from sals_ros.core.frame import get_shape
from sals_ros.core.mask import Box, Mask
from sals_ros.tracking.interfaces import Segmenter
from sals_ros.tracking.prompting import MIN_REGION_FRACTION, remove_small_regions

PROMPT_COUNT = 6
SMOOTHING_FRACTION = 0.01  # Gaussian sigma, relative to the frame's longer side
SUPPRESSION_FRACTION = 0.06  # radius around a prompt, relative to the frame's longer side
MIN_AREA_FRACTION = 0.001  # of the frame; a smaller mask covers too little of any patch


class Proposal(NamedTuple):
    mask: Mask
    predicted_iou: float
    stability: float  # IoU of the masks at the logit thresholds 1 and -1


def propose_regions(segmenter: Segmenter, image: np.ndarray, similarity_map: np.ndarray) -> list[Proposal]:
    """Prompt at the highest peak that no earlier prompt has covered. Each gives a part, an object and a group."""
    shape = get_shape(image)
    window = Box.from_shape(shape)
    predict_masks = segmenter.embed_window(image, window)
    remaining = cv2.GaussianBlur(similarity_map, (0, 0), SMOOTHING_FRACTION * max(shape))
    candidates = []
    for _ in range(PROMPT_COUNT):
        _, _, _, peak = cv2.minMaxLoc(remaining)
        prediction = predict_masks(np.array([[peak]], float), np.ones((1, 1), np.int64))
        cv2.circle(remaining, peak, round(SUPPRESSION_FRACTION * max(shape)), -1, cv2.FILLED)
        peak_candidates = []
        for logits, predicted_iou in zip(prediction.logits[0, 1:], prediction.predicted_ious[0, 1:], strict=True):
            mask = Mask.from_logits(logits, window, shape)
            mask = mask and remove_small_regions(mask, MIN_REGION_FRACTION * mask.area)
            if mask and mask.area >= MIN_AREA_FRACTION * remaining.size:
                stability = np.count_nonzero(logits > 1) / np.count_nonzero(logits > -1)
                peak_candidates.append(Proposal(mask, float(predicted_iou), float(stability)))
        if peak_candidates:
            remaining[max(peak_candidates, key=lambda candidate: candidate.predicted_iou).mask.to_array()] = -1
        candidates += peak_candidates
    return candidates
