"""Automatic mode's search: segment everything, and keep what is not tracked yet."""

from collections.abc import Iterator
from itertools import product

import cv2
import numpy as np

from sals_ros.core.frame import Shape, get_shape
from sals_ros.core.mask import SAME_OBJECT_IOU, Box, Mask
from sals_ros.core.settings import TrackingSettings
from sals_ros.tracking.interfaces import Segmenter
from sals_ros.tracking.prompting import remove_small_regions, scale_area
from sals_ros.tracking.windows import compute_tiles, is_truncated

CROP_OVERLAP = 1 / 3  # as in SAM's own mask generator


def find_new_objects(
    segmenter: Segmenter, image: np.ndarray, tracked: list[Mask], settings: TrackingSettings
) -> list[Mask]:
    """Return masks of at least `min_area`, of which `min_new_obj_iou` is untracked, largest first."""
    shape = get_shape(image)
    occupied = np.zeros(shape, bool)
    for mask in tracked:
        occupied[mask.box.slices] |= mask.pixels
    candidates = [
        mask
        for window, points_per_side in iterate_search_windows(shape, settings)
        for mask in segment_window(segmenter, image, window, points_per_side, occupied, settings)
    ]
    new_masks = []
    for mask in sorted(candidates, key=lambda mask: -mask.area):
        untracked_pixels = mask.pixels & ~occupied[mask.box.slices]
        if np.count_nonzero(untracked_pixels) < settings.min_new_obj_iou * mask.area:
            continue
        new_mask = Mask.from_array(untracked_pixels, mask.box, shape)
        new_mask = new_mask and remove_small_regions(new_mask, scale_area(settings.min_mask_region_area, shape))
        if new_mask and new_mask.area >= scale_area(settings.min_area, shape):
            occupied[new_mask.box.slices] |= new_mask.pixels
            new_masks.append(new_mask)
    return new_masks


def iterate_search_windows(shape: Shape, settings: TrackingSettings) -> Iterator[tuple[Box, int]]:
    """Yield the whole frame and each layer's overlapping crops, each with its number of points per side."""
    for layer in range(settings.crop_n_layers + 1):
        count = 2**layer
        height, width = np.array(shape) / (count - (count - 1) * CROP_OVERLAP)
        for window in compute_tiles(width, height, shape, CROP_OVERLAP):
            yield window, max(1, settings.points_per_side // count)


def segment_window(
    segmenter: Segmenter,
    image: np.ndarray,
    window: Box,
    points_per_side: int,
    occupied: np.ndarray,
    settings: TrackingSettings,
) -> Iterator[Mask]:
    shape = get_shape(image)
    steps = (np.arange(points_per_side) + 0.5) / points_per_side
    points = np.array(list(product(window.x0 + steps * window.width, window.y0 + steps * window.height)))
    points = points[~occupied[points[:, 1].astype(int), points[:, 0].astype(int)]]
    if not len(points):
        return
    embedding = segmenter.embed_window(image, window)
    min_area_fraction = scale_area(settings.min_area, shape) / (window.width * window.height)
    candidates: list[tuple[float, np.ndarray]] = []
    points = np.random.default_rng(0).permutation(points)
    while len(points):
        batch = points[: settings.points_per_batch, None]
        points = points[settings.points_per_batch :]
        prediction = embedding(batch, np.ones(batch.shape[:2], np.int64))
        logits = prediction.logits[:, 1:]
        predicted_ious = prediction.predicted_ious[:, 1:]
        stability = (logits > 1).sum((2, 3)) / np.maximum((logits > -1).sum((2, 3)), 1)
        keep = (predicted_ious >= settings.pred_iou_thresh) & (stability >= settings.stability_score_thresh)
        keep &= (logits > 0).mean((2, 3)) >= 0.8 * min_area_fraction
        candidates += zip(predicted_ious[keep].tolist(), logits[keep].astype(np.float16), strict=True)
        # A point inside a mask that was already found would repeat it, or one of its parts.
        covered = (logits[keep] > 0).any(0)
        columns, rows = ((points - window[:2]) / (window.width, window.height) * covered.shape[::-1]).astype(int).T
        points = points[~covered[rows, columns]]

    # Non-maximum suppression, at low resolution.
    kept: list[np.ndarray] = []
    for _, logits in sorted(candidates, key=lambda candidate: -candidate[0]):
        coarse = cv2.resize(logits.astype(np.float32), (64, 64)) > 0
        if all((coarse & other).sum() <= SAME_OBJECT_IOU * (coarse | other).sum() for other in kept):
            kept.append(coarse)
            mask = Mask.from_logits(logits.astype(np.float32), window, shape)
            if mask and not is_truncated(mask.box, window, shape):
                yield mask
