"""The summary of one class: the union of its lessons' columns."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sals_ros.recognition.features import normalize_vectors
from sals_ros.segmentation.few_shot.patch_column import PatchColumn, sample_rows

MAX_CLASS_PROTOTYPES = 400
CORRECTION_COSINE = 0.97  # between the means of two examples that show the same pixels


class ClassModel(NamedTuple):
    patches: np.ndarray  # NxD
    patch_areas: np.ndarray  # N
    prototypes: np.ndarray  # PxD
    means: np.ndarray  # MxD, of each example and of the whole class
    has_context: bool  # whether any of its images shows something else too


def build_class_model(columns: Sequence[PatchColumn], max_patches: int) -> ClassModel:
    patches = sample_rows(np.concatenate([column.patches for column in columns]), max_patches).astype(np.float32)
    all_areas = np.concatenate([column.patch_areas for column in columns])
    areas = sample_rows(all_areas, max_patches)
    prototypes = sample_rows(np.concatenate([column.prototypes for column in columns]), MAX_CLASS_PROTOTYPES)
    means = np.vstack([*(column.means for column in columns), normalize_vectors(patches.mean(0))], dtype=np.float32)
    has_context = any(len(column.context) for column in columns)
    return ClassModel(patches, areas * all_areas.sum() / areas.sum(), prototypes.astype(np.float32), means, has_context)


def find_corrected_columns(columns: Sequence[PatchColumn], class_ids: Sequence[int]) -> np.ndarray:
    """Return whether each of `columns`, oldest first, shows the same pixels as a later one of another class."""
    means = normalize_vectors(np.stack([column.means.mean(0, dtype=np.float32) for column in columns]))
    is_conflict = (means @ means.T > CORRECTION_COSINE) & np.not_equal.outer(class_ids, class_ids)
    is_corrected = np.zeros(len(columns), bool)
    # Averages over many images of two similar classes are close too, so every example must have a duplicate.
    for earlier, later in np.argwhere(np.triu(is_conflict)).tolist():
        similarities = columns[earlier].means.astype(np.float32) @ columns[later].means.T
        is_corrected[earlier] |= similarities.max(1).min() > CORRECTION_COSINE
    return is_corrected
