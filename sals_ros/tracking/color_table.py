"""A per-pixel classifier of an object against its surroundings, from two colour histograms."""

from dataclasses import dataclass

import cv2
import numpy as np

LUMA_BIN_COUNT = 16
CHROMA_BIN_COUNT = 32
CHROMA_BIN_WIDTH = 3
LEVELS = np.arange(256)
CHROMA_BINS = np.clip((LEVELS - 128) // CHROMA_BIN_WIDTH + CHROMA_BIN_COUNT // 2, 0, CHROMA_BIN_COUNT - 1)
# For each level of Y, Cr and Cb, its term of the flat histogram index.
INDEX_TERMS = np.dstack(
    [LEVELS * LUMA_BIN_COUNT // 256 * CHROMA_BIN_COUNT**2, CHROMA_BINS * CHROMA_BIN_COUNT, CHROMA_BINS]
).astype(np.uint16)
SMOOTHING_KERNEL = np.array([0.22, 0.56, 0.22], np.float32)
MIN_PROBABILITY = 1e-5
MAX_LOG_RATIO = 6


@dataclass(frozen=True)
class ColorTable:
    log_ratios: np.ndarray  # by bin; positive for the object's colours

    @classmethod
    def fit(cls, image: np.ndarray, foreground: np.ndarray, background: np.ndarray) -> "ColorTable":
        """`foreground` and `background` are bool arrays that select pixels of the RGB `image`."""
        bins = compute_bins(image)
        ratios = compute_histogram(bins[foreground]) / compute_histogram(bins[background])
        return cls(np.clip(np.log(ratios), -MAX_LOG_RATIO, MAX_LOG_RATIO))

    def score_pixels(self, image: np.ndarray) -> np.ndarray:
        """Return the log-likelihood ratio of each pixel."""
        return self.log_ratios.take(compute_bins(image))


def compute_bins(image: np.ndarray) -> np.ndarray:
    terms = cv2.LUT(cv2.cvtColor(image, cv2.COLOR_RGB2YCrCb), INDEX_TERMS)
    return terms[..., 0] + terms[..., 1] + terms[..., 2]


def compute_histogram(bins: np.ndarray) -> np.ndarray:
    """Return the probability of each bin, smoothed along all three axes."""
    counts = np.bincount(bins, minlength=LUMA_BIN_COUNT * CHROMA_BIN_COUNT**2).astype(np.float32)
    counts = cv2.sepFilter2D(counts.reshape(-1, CHROMA_BIN_COUNT), -1, SMOOTHING_KERNEL, SMOOTHING_KERNEL)
    counts = cv2.filter2D(counts.reshape(LUMA_BIN_COUNT, -1), -1, SMOOTHING_KERNEL[:, None])
    return counts.ravel() / max(len(bins), 1) + MIN_PROBABILITY
