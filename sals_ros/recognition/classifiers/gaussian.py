"""A low-rank Gaussian model of a lesson's descriptors."""

import numpy as np

from sals_ros.recognition.features import compute_dot_products

MAX_AXES = 32
NOISE_VARIANCE = 0.006  # the distance along an axis of this variance is halved
FOLD_COUNT = 4


def fit_component(descriptors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and the scaled principal axes (KxD) of NxD `descriptors`."""
    mean = descriptors.mean(0)
    offsets = descriptors - mean
    eigenvalues, eigenvectors = np.linalg.eigh(offsets @ offsets.T)
    scaled_vectors = eigenvectors / np.sqrt(eigenvalues.clip(0) + NOISE_VARIANCE * len(descriptors))
    return mean, scaled_vectors[:, -MAX_AXES:].T @ offsets


def compute_distances(mean: np.ndarray, axes: np.ndarray, descriptors: np.ndarray) -> np.ndarray:
    """Return a distance per descriptor, on the scale of a cosine distance. It is discounted along `axes`."""
    offsets = descriptors - mean
    projections = compute_dot_products(offsets, axes.astype(np.float32))
    return (np.square(offsets).sum(1) - np.square(projections).sum(1)) / 2


def compute_held_out_distance(descriptors: np.ndarray, recordings: np.ndarray) -> float:
    """Return the mean cross-validated distance.

    Adjacent frames are near duplicates, so a fold holds whole recordings, or a contiguous block of the only one.
    """
    if (view_count := len(descriptors)) == 1:
        return 0.0
    folds = np.unique(recordings, return_inverse=True)[1] % FOLD_COUNT
    if not folds.any():
        folds = np.arange(view_count) * min(FOLD_COUNT, view_count) // view_count
    distances = [
        compute_distances(*fit_component(descriptors[folds != fold]), descriptors[folds == fold])
        for fold in np.unique(folds)
    ]
    return float(np.concatenate(distances).mean())
