"""Removal of the unknown pixels that are artefacts of a patch-level classifier."""

import cv2
import numpy as np

from sals_ros.mapping.grid_window import dilate_mask, fill_from_nearest, open_mask

FILTER_SIDE = 160  # pixels on the longer side
SEAM_WIDTH = 7  # pixels; about one backbone patch
HALO_WIDTH = 10  # pixels of ground around an object, whose patches the object makes unknown
MIN_UNKNOWN_WIDTH = 2  # pixels
MIN_UNKNOWN_FRACTION = 0.005  # of the image; about two backbone patches


def remove_unknown_artifacts(class_ids: np.ndarray, is_off_ground: np.ndarray) -> np.ndarray:
    """Return downscaled `class_ids` in which artefacts take the label of the nearest ground.

    The artefacts are unknown specks, seams between two classes, and the halo around `is_off_ground`, a mask of any
    size. They are measured in the image, so a small unknown surface counts once the robot is near it.
    """
    scale = FILTER_SIDE / max(class_ids.shape)
    height, width = (max(round(side * scale), 1) for side in class_ids.shape)
    class_ids, off_ground = (
        cv2.resize(image, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
        for image in (class_ids.astype(np.uint16), is_off_ground.view(np.uint8))
    )
    is_off_ground = open_mask(off_ground.view(bool), MIN_UNKNOWN_WIDTH)
    is_known = (class_ids > 0) & ~is_off_ground
    if class_ids.all() or not is_known.any():
        return class_ids
    is_unknown = (class_ids == 0) & ~dilate_mask(is_off_ground, HALO_WIDTH)
    kernel = np.ones((2 * SEAM_WIDTH + 1, 2 * SEAM_WIDTH + 1), np.uint8)
    # Subtracting 1 wraps unknown around to the greatest value, so that the minimum ignores it.
    is_between_classes = cv2.erode(class_ids - 1, kernel) + 1 != cv2.dilate(class_ids, kernel)
    is_kept = open_mask(is_unknown & ~is_between_classes, MIN_UNKNOWN_WIDTH) | open_mask(is_unknown, SEAM_WIDTH + 1)
    _, components, statistics, _ = cv2.connectedComponentsWithStats(is_kept.view(np.uint8))
    is_kept &= statistics[components, cv2.CC_STAT_AREA] >= MIN_UNKNOWN_FRACTION * class_ids.size
    return fill_from_nearest(class_ids, is_known | is_kept)[0]
