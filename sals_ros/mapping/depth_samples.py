"""Reduction of a depth frame to a fixed budget of robust samples, and an estimate of their noise."""

import math

import cv2
import numpy as np

MAX_SAMPLE_COUNT = 36_000  # 3x3 blocks at 640x480
MIN_DEPTH_METERS = 0.001
MAX_DEPTH_METERS = 1000.0  # some drivers mark invalid pixels with the greatest float
MAX_TAP_COUNT = 3  # pixels per side of a block that are read
MIN_HOLE_SAMPLE_COUNT = 10
NOISE_LAG = 5  # samples; longer than the window over which a stereo matcher's errors are correlated
MEDIAN_TO_DEVIATION = 1 / (0.6745 * math.sqrt(6))  # for the absolute second differences of Gaussian noise


def reduce_depth(depth: np.ndarray) -> np.ndarray:
    """Return the median of the valid pixels in each block, or NaN where less than about a quarter are valid."""
    block_size = math.ceil(math.sqrt(depth.size / MAX_SAMPLE_COUNT))
    tap_count = min(block_size, MAX_TAP_COUNT)
    height, width = (max(side // block_size, 1) for side in depth.shape)
    pixels = cv2.resize(
        depth.astype(np.float32, copy=False),
        (width * tap_count, height * tap_count),
        interpolation=cv2.INTER_NEAREST_EXACT,
    )
    taps = pixels.reshape(height, tap_count, width, tap_count).transpose(1, 3, 0, 2).reshape(tap_count**2, -1)
    taps = np.where((taps > MIN_DEPTH_METERS) & (taps < MAX_DEPTH_METERS), taps, np.float32("inf"))
    for round_index in range(len(taps)):  # an odd-even transposition sort is faster than np.sort on 9 elements
        lower = taps[round_index % 2 : -1 : 2]
        upper = taps[round_index % 2 + 1 :: 2]
        minima = np.minimum(lower, upper)
        np.maximum(lower, upper, out=upper)
        lower[:] = minima
    valid_counts = np.isfinite(taps).sum(0, dtype=np.int8)
    medians = taps[(valid_counts - 1) // 2, np.arange(height * width)]
    medians[valid_counts < max(len(taps) // 4, 1)] = np.nan
    return medians.reshape(height, width)


def find_holes(samples: np.ndarray) -> np.ndarray:
    """Return the NaN samples, except small clusters. Far away, even those cover more ground than `max_gap`."""
    is_missing = np.isnan(samples)
    _, components = cv2.connectedComponents(is_missing.view(np.uint8), connectivity=4)
    return is_missing & (np.bincount(components.ravel()) >= MIN_HOLE_SAMPLE_COUNT).take(components)


def estimate_noise(depth: np.ndarray) -> float:
    """Return the standard deviation of inverse depth, in 1/m. Times the squared depth, it is that of the depth.

    Inverse depth is linear along the image rows of a plane, so its second differences are noise.
    """
    inverse = 1 / depth[::4]
    differences = inverse[:, : -2 * NOISE_LAG] - 2 * inverse[:, NOISE_LAG:-NOISE_LAG] + inverse[:, 2 * NOISE_LAG :]
    differences = np.abs(differences[~np.isnan(differences)])
    return float(np.median(differences)) * MEDIAN_TO_DEVIATION if differences.size else 0.0
