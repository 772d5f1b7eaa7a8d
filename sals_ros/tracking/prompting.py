"""From a prompt to one mask, with any segmenter."""

from typing import NamedTuple

import cv2
import numpy as np

from sals_ros.core.frame import Shape, get_shape
from sals_ros.core.mask import Box, Mask
from sals_ros.core.prompt import Prompt
from sals_ros.tracking.edge_refinement import refine_edges
from sals_ros.tracking.interfaces import Segmenter
from sals_ros.tracking.windows import compute_window, is_truncated

REFERENCE_AREA = 640 * 480  # areas in the settings refer to a frame of this size
# A larger candidate is preferred while its predicted error is within both limits of the best candidate's.
MAX_ERROR_RATIO = 5
MAX_ERROR_DIFFERENCE = 0.25
MIN_REGION_FRACTION = 0.01  # of the mask's area
MIN_REFINEMENT_IOU = 0.5
MAX_ZOOM_FRACTION = 0.15  # of the frame's side; on a larger object, repeating a point tends to select a part


class Candidate(NamedTuple):
    mask: Mask
    predicted_iou: float


def scale_area(area: int, shape: Shape) -> float:
    return area * shape[0] * shape[1] / REFERENCE_AREA


def segment_prompt(
    segmenter: Segmenter, image: np.ndarray, prompt: Prompt, min_area: float | None = None
) -> Mask | None:
    """With `min_area`, apply the thesis's rule: the best mask of at least that many pixels, or else the largest."""
    if prompt.mask is not None:
        return prompt.mask
    shape = get_shape(image)
    window = Box.from_shape(shape)
    zoom_segmenter = segmenter.zoom_segmenter
    if prompt.box and zoom_segmenter:
        points = prompt.to_arrays()[0]
        corners = np.concatenate([np.floor(points.min(0)), np.ceil(points.max(0)) + 1])
        window = compute_window(Box(*corners.astype(int).tolist()), shape)
        if window != Box.from_shape(shape):
            segmenter = zoom_segmenter
    if not (candidates := predict_candidates(segmenter, image, prompt, window)):
        return None
    mask = select_mask(candidates, prompt.is_ambiguous, min_area)
    if zoom_segmenter is None:
        return mask
    if prompt.is_ambiguous:
        mask = refine_mask(segmenter, image, prompt, mask)
    return refine_edges(image, mask, compute_window(mask.box, shape))


def predict_candidates(segmenter: Segmenter, image: np.ndarray, prompt: Prompt, window: Box) -> list[Candidate]:
    points, labels = prompt.to_arrays()
    prediction = segmenter.embed_window(image, window)(points[None], labels[None])
    candidates = []
    for index in (1, 2, 3) if prompt.is_ambiguous else range(4):
        mask = Mask.from_logits(prediction.logits[0, index], window, get_shape(image))
        if mask := mask and remove_small_regions(mask, MIN_REGION_FRACTION * mask.area):
            candidates.append(Candidate(mask, float(prediction.predicted_ious[0, index])))
    return candidates


def select_mask(candidates: list[Candidate], is_ambiguous: bool, min_area: float | None) -> Mask:
    if min_area is None:
        # A single point selects a whole object more often than one of its parts.
        errors = [max(1 - candidate.predicted_iou, 0) for candidate in candidates]
        max_error = min(errors)
        if is_ambiguous:
            max_error = min(max_error * MAX_ERROR_RATIO, max_error + MAX_ERROR_DIFFERENCE)
        candidates = [candidate for candidate, error in zip(candidates, errors, strict=True) if error <= max_error]
    elif large_candidates := [candidate for candidate in candidates if candidate.mask.area >= min_area]:
        return max(large_candidates, key=lambda candidate: candidate.predicted_iou).mask
    return max(candidates, key=lambda candidate: candidate.mask.area).mask


def refine_mask(segmenter: Segmenter, image: np.ndarray, prompt: Prompt, mask: Mask) -> Mask:
    """Repeat `prompt` on a crop around `mask`, and return the matching candidate if there is one."""
    window = compute_window(mask.box, mask.shape)
    if max(window.width, window.height) > MAX_ZOOM_FRACTION * max(mask.shape):
        return mask
    candidates = predict_candidates(segmenter, image, prompt, window)
    masks = [candidate.mask for candidate in candidates if not is_truncated(candidate.mask.box, window, mask.shape)]
    refined = max(masks, key=mask.iou, default=mask)
    return refined if mask.iou(refined) > MIN_REFINEMENT_IOU else mask


def remove_small_regions(mask: Mask, min_area: float) -> Mask | None:
    """Remove islands and holes of fewer than `min_area` pixels."""

    def keep_large_regions(pixels: np.ndarray) -> np.ndarray:
        _, labels, stats, _ = cv2.connectedComponentsWithStats(pixels.view(np.uint8))
        return pixels & (stats[:, cv2.CC_STAT_AREA] >= min_area)[labels]

    background = np.pad(~keep_large_regions(mask.pixels), 1, constant_values=True)
    _, regions = cv2.connectedComponents(background.view(np.uint8))
    background = keep_large_regions(background) | (regions == regions[0, 0])
    return Mask.from_array(~background[1:-1, 1:-1], mask.box, mask.shape)
