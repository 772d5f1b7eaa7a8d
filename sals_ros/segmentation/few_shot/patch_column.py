"""The frozen patch-level column of one lesson: a summary of its examples, of bounded size."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sals_ros.recognition.features import normalize_vectors
from sals_ros.segmentation.few_shot.examples import PatchExample

COLUMN_SIGNATURE = "ridge-6"
MAX_EXAMPLE_PATCHES = 64
MAX_COLUMN_PATCHES = 320
MAX_EXAMPLE_PROTOTYPES = 8
MAX_COLUMN_PROTOTYPES = 64
MAX_EXAMPLE_CONTEXT = 24
MAX_COLUMN_CONTEXT = 120
KMEANS_ITERATION_COUNT = 4


class PatchColumn(NamedTuple):
    """Descriptors are float16 rows of unit length."""

    patches: np.ndarray  # NxD, an even sample of the taught patches
    patch_areas: np.ndarray  # N, the image fraction that each stands for
    prototypes: np.ndarray  # PxD, cluster centres of the taught patches
    means: np.ndarray  # ExD, the mean direction of each example
    context: np.ndarray  # CxD, cluster centres of the other patches of the taught images


def fit_column(examples: Sequence[PatchExample]) -> PatchColumn:
    count = len(examples)
    patches = [sample_rows(item.patches, min(MAX_EXAMPLE_PATCHES, MAX_COLUMN_PATCHES // count)) for item in examples]
    prototype_count = min(MAX_EXAMPLE_PROTOTYPES, MAX_COLUMN_PROTOTYPES // count)
    prototypes = [cluster_rows(example.patches, prototype_count) for example in examples]
    context_count = min(MAX_EXAMPLE_CONTEXT, MAX_COLUMN_CONTEXT // count)
    patch_counts = np.array([len(rows) for rows in patches])
    return PatchColumn(
        patches=np.concatenate(patches, dtype=np.float16),
        patch_areas=np.repeat([example.area for example in examples] / patch_counts, patch_counts),
        prototypes=np.concatenate(prototypes, dtype=np.float16),
        means=normalize_vectors(np.stack([example.patches.mean(0) for example in examples])).astype(np.float16),
        context=np.concatenate([cluster_rows(item.context, context_count) for item in examples], dtype=np.float16),
    )


def cluster_images(grids: np.ndarray) -> np.ndarray:
    """Return the prototypes of each of the BxhxwxD descriptor `grids`, as one array of rows."""
    return np.concatenate([cluster_rows(grid.reshape(-1, grid.shape[2]), MAX_EXAMPLE_PROTOTYPES) for grid in grids])


def sample_rows(rows: np.ndarray, max_count: int) -> np.ndarray:
    """Return up to `max_count` evenly spaced `rows`."""
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), max_count)).astype(int)]


def cluster_rows(rows: np.ndarray, max_count: int) -> np.ndarray:
    """Return up to `max_count` unit centres of the unit `rows`, by spherical k-means from an even sample."""
    if len(rows) <= max_count:
        return rows
    centers = sample_rows(rows, max_count)
    for _ in range(KMEANS_ITERATION_COUNT):
        assignments = (rows @ centers.T).argmax(1)
        centers = normalize_vectors((np.unique(assignments)[:, None] == assignments).astype(np.float32) @ rows)
    return centers
