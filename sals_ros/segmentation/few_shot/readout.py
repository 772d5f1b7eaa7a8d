"""The readout over all columns: a ridge regression for the class, and a test for unknown."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from sals_ros.core.class_mask import UNKNOWN_ID
from sals_ros.segmentation.few_shot.class_model import ClassModel, build_class_model, find_corrected_columns
from sals_ros.segmentation.few_shot.patch_column import PatchColumn, sample_rows
from sals_ros.segmentation.few_shot.refinement import sharpen_scores

RIDGE_PENALTY = 3e-3
AREA_EXPONENT = 0.3  # a class weighs its taught area to this power: 0 balances the classes, 1 the pixels
TOTAL_PATCH_BUDGET = 12_000
MIN_CLASS_PATCHES = 16

# Patches that resemble no class form two background classes: one from the rest of the taught images, and one from
# generic reference images. Their weights are relative to all classes together.
MAX_CONTEXT_COUNT = 2000
MAX_BACKGROUND_COSINE = 0.6
CONTEXT_WEIGHT = 0.25
REFERENCE_WEIGHT = 0.15
FULL_WEIGHT_BACKGROUND_FRACTION = 0.15  # of the candidates; a smaller background weighs proportionally less

# Each patch is mixed with similar patches nearby.
NEIGHBOR_WEIGHT = 0.75
NEIGHBOR_TEMPERATURE = 0.17  # in cosine
NEIGHBOR_SIGMA = 3.0  # patches

# The margin by which a patch is known is the dot product of these weights with its evidence, minus the threshold.
EVIDENCE_WEIGHTS = np.array(
    [
        0.85,  # the similarity to the winner's nearest mean
        0.15,  # the similarity to its nearest prototype
        -0.025,  # 1 if it was taught without context, which would have shown what it is not
        -0.75,  # the regression score of the runner-up
        -0.49,  # that of the context's background
        -0.47,  # that of the reference's background
    ],
    np.float32,
)
THRESHOLD = 0.245
REJECTION_TOLERANCE = 0.03  # in cosine; a rejection overrides a lesson from the same pixels
UNKNOWN_GAIN = 2.0  # moves a boundary between known and unknown towards the known side
MARGIN_SCALE = 3.0  # converts the margin to the scale of the regression scores

type ClassColumns = Sequence[tuple[int, PatchColumn]]  # each with its class id
type WeightedRows = tuple[np.ndarray, np.ndarray]  # NxD descriptors and N weights


class Readout:
    """Solved in closed form from frozen columns, so that it depends only on the lessons that exist."""

    def __init__(
        self, lessons: ClassColumns, rejections: ClassColumns, reference: np.ndarray, strictness: float
    ) -> None:
        """`lessons` are at least one, oldest first. `reference` holds MxD descriptors of generic images."""
        class_ids, columns = zip(*lessons, strict=True)
        columns_by_class: dict[int, list[PatchColumn]] = {}
        is_corrected = find_corrected_columns(columns, class_ids)
        for index in np.flatnonzero(~is_corrected).tolist():
            columns_by_class.setdefault(class_ids[index], []).append(columns[index])
        max_patches = max(MIN_CLASS_PATCHES, TOTAL_PATCH_BUDGET // len(columns_by_class))
        self._classes = [build_class_model(group, max_patches) for group in columns_by_class.values()]
        self._rejected_prototypes = {  # by class index
            index: np.concatenate(prototypes, dtype=np.float32)
            for index, class_id in enumerate(columns_by_class)
            if (prototypes := [column.prototypes for other_id, column in rejections if other_id == class_id])
        }
        context = sample_rows(np.concatenate([column.context for column in columns]), MAX_CONTEXT_COUNT)
        backgrounds = [
            select_background(context.astype(np.float32), self._classes, CONTEXT_WEIGHT),
            select_background(reference, self._classes, REFERENCE_WEIGHT),
        ]
        self._weights, self._bias = solve_ridge([*weight_classes(self._classes), *backgrounds])
        self._threshold = THRESHOLD + strictness
        self.output_ids = np.array([*columns_by_class, UNKNOWN_ID], np.uint16)

    def compute_scores(self, descriptors: np.ndarray) -> np.ndarray:
        """Return hxwxK scores for the hxwxD `descriptors`, one for each of `output_ids`. The highest wins."""
        patches = descriptors.reshape(-1, descriptors.shape[2])
        scores, evidence = self.compute_evidence(build_smoothing_matrix(patches, descriptors.shape[:2]) @ patches)
        scores = sharpen_scores(scores.reshape(*descriptors.shape[:2], -1))
        margins = (evidence @ EVIDENCE_WEIGHTS - self._threshold).reshape(descriptors.shape[:2])
        margins[margins < 0] *= UNKNOWN_GAIN
        return np.dstack([scores, scores.max(2) - MARGIN_SCALE * margins])

    def compute_evidence(self, patches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the regression score of each patch for each class, and the evidence for each patch's winner."""
        scores, background_scores = np.hsplit(patches @ self._weights + self._bias, [len(self._classes)])
        is_rejected = self._find_rejected(patches)
        scores[is_rejected] = 0
        winners = scores.argmax(1)
        evidence = np.empty((len(patches), len(EVIDENCE_WEIGHTS)), np.float32)
        for index in np.unique(winners):
            model = self._classes[index]
            is_winner = winners == index
            evidence[is_winner, 0] = (patches[is_winner] @ model.means.T).max(1)
            evidence[is_winner, 1] = (patches[is_winner] @ model.prototypes.T).max(1)
            evidence[is_winner, 2] = not model.has_context
        evidence[:, 3] = scores.max(1, where=np.arange(len(self._classes)) != winners[:, None], initial=0)
        evidence[:, 4:] = background_scores
        evidence[is_rejected[np.arange(len(patches)), winners], :2] = 0
        return scores, evidence

    def _find_rejected(self, patches: np.ndarray) -> np.ndarray:
        """Return for each patch and class whether a rejection of the class is about as similar as its lessons."""
        is_rejected = np.zeros((len(patches), len(self._classes)), bool)
        for index, prototypes in self._rejected_prototypes.items():
            taught_similarities = (patches @ self._classes[index].prototypes.T).max(1)
            is_rejected[:, index] = (patches @ prototypes.T).max(1) > taught_similarities - REJECTION_TOLERANCE
        return is_rejected


def weight_classes(classes: Sequence[ClassModel]) -> list[WeightedRows]:
    """Return the classes' patches, with weights that sum to 1."""
    weights = [model.patch_areas * model.patch_areas.sum() ** (AREA_EXPONENT - 1) for model in classes]
    total = sum(map(np.sum, weights))
    return [(model.patches, values / total) for model, values in zip(classes, weights, strict=True)]


def select_background(candidates: np.ndarray, classes: Sequence[ClassModel], weight: float) -> WeightedRows:
    """Return the `candidates` that resemble no class, with weights that sum to at most `weight`."""
    similarities = np.max([(candidates @ model.prototypes.T).max(1) for model in classes], 0)
    rows = candidates[similarities < MAX_BACKGROUND_COSINE]
    return rows, np.full(len(rows), weight / max(len(rows), FULL_WEIGHT_BACKGROUND_FRACTION * len(candidates), 1))


def solve_ridge(groups: Sequence[WeightedRows]) -> tuple[np.ndarray, np.ndarray]:
    """Return the DxK weights and K biases that regress the one-hot index of each row's group."""
    priors = np.array([weights.sum() for _, weights in groups])
    rows = np.concatenate([group_rows for group_rows, _ in groups])
    row_weights = (np.concatenate([weights for _, weights in groups]) / priors.sum()).astype(np.float32)
    mean = row_weights @ rows
    scaled_rows = (rows - mean) * np.sqrt(row_weights)[:, None]
    covariance = scaled_rows.T @ scaled_rows + RIDGE_PENALTY * np.eye(len(mean))
    cross_covariance = np.stack([weights @ (group_rows - mean) for group_rows, weights in groups], 1) / priors.sum()
    solution = np.linalg.solve(covariance, cross_covariance)
    return solution.astype(np.float32), (priors / priors.sum() - mean @ solution).astype(np.float32)


def build_smoothing_matrix(patches: np.ndarray, grid_shape: tuple[int, ...]) -> np.ndarray:
    """Return the NxN row-stochastic matrix that mixes each patch with similar ones nearby."""
    affinities = np.exp((patches @ patches.T - 1) / NEIGHBOR_TEMPERATURE) * compute_spatial_kernel(grid_shape)
    affinities *= NEIGHBOR_WEIGHT / affinities.sum(1, keepdims=True)
    affinities[np.diag_indices(len(patches))] += 1 - NEIGHBOR_WEIGHT
    return affinities


@cache
def compute_spatial_kernel(grid_shape: tuple[int, ...]) -> np.ndarray:
    positions = np.indices(grid_shape, np.float32).reshape(2, -1)
    exponents = np.square(positions[:, :, None] - positions[:, None]).sum(0) / (2 * NEIGHBOR_SIGMA**2)
    return np.exp(-exponents.clip(max=30))  # denormal values are slow
