"""Frames of two textured surfaces, and lessons from them."""

import cv2
import numpy as np
from scenes import load_photo

from sals_ros.core.mask import Mask

SHAPE = (240, 320)
LEFT = np.broadcast_to(np.arange(SHAPE[1]) < SHAPE[1] // 2, SHAPE)
GAINS = {"brick": (1.3, 0.85, 0.7), "grass": (0.7, 1.1, 0.5), "gravel": (1, 1, 1)}


def render_surface(name, offset=0):
    """Return a frame of one texture. `offset` is from 0 to 190 pixels."""
    pixels = load_photo(name)[offset : offset + SHAPE[0], offset : offset + SHAPE[1]]
    return cv2.transform(pixels, np.diag(GAINS[name]).astype(float))


def render_halves(left_name, right_name, offset=0):
    return np.where(LEFT[..., None], render_surface(left_name, offset), render_surface(right_name, offset))


def teach_half(recogniser, name, surface=None, other="gravel"):
    """Teach `name` from the left half of a frame, which shows `surface`, by default the one of that name."""
    return recogniser.teach_regions(name, [(render_halves(surface or name, other), Mask.from_array(LEFT))])


def get_half_labels(labels):
    """Return the label of each half of the frame, or None where less than 85% of its pixels agree."""
    results = []
    for half in np.array_split(labels, 2, 1):
        counts = np.bincount(half.ravel())
        results.append(int(counts.argmax()) if counts.max() >= 0.85 * half.size else None)
    return results
