"""The layout of the backbone's feature vectors, and the similarity of two views.

A feature is [class token, pooled patch token, mean red, green and blue, coverage, homogeneity]. Coverage is the
fraction of the crop in its mask. Homogeneity is the mean cosine between the crop's patches: about 0.35 for an object
and 0.7 for a floor.
"""

import numpy as np

STATISTIC_COUNT = 5  # values after the tokens
CLASS_TOKEN_WEIGHT = 0.6  # relative to the pooled token, which depends less on the surroundings
HUE_GAIN = 5
COLOR_WEIGHT = 0.4  # DINOv2 is trained to ignore colour, but colour can be all that separates two classes
COLOR_OFFSET = 10  # grey levels; suppresses the hue of noise in a black crop
MAX_VIEW_ROWS = 2  # an outline and an interior
SAME_OBJECT_COSINE = 0.62  # at homogeneity 0.5
SAME_OBJECT_SLOPE = 0.38  # per unit of homogeneity


def normalize_vectors(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def compute_dot_products(rows: np.ndarray, other_rows: np.ndarray) -> np.ndarray:
    """Return `rows @ other_rows.T`. A single view avoids BLAS, whose idle threads would spin on the networks' cores."""
    return rows @ other_rows.T if len(rows) > MAX_VIEW_ROWS else np.einsum("nd,kd->nk", rows, other_rows)


def split_tokens(features: np.ndarray) -> list[np.ndarray]:
    """Return the class token and the pooled patch token."""
    return np.split(features[..., :-STATISTIC_COUNT], 2, axis=-1)


def get_coverages(features: np.ndarray) -> np.ndarray:
    return features[..., -2]


def get_mean_homogeneity(features: np.ndarray) -> float:
    return float(features[..., -1].mean())


def compute_descriptors(features: np.ndarray) -> np.ndarray:
    """Return unit vectors whose dot product is the similarity of two views."""
    color = features[..., -STATISTIC_COUNT:-2] + COLOR_OFFSET
    hue = HUE_GAIN * np.log(color / color.mean(-1, keepdims=True))
    color_part = COLOR_WEIGHT * normalize_vectors(np.concatenate([np.cos(hue), np.sin(hue)], axis=-1))
    cls_token, pooled_token = map(normalize_vectors, split_tokens(features))
    token_part = normalize_vectors(np.concatenate([CLASS_TOKEN_WEIGHT * cls_token, pooled_token], axis=-1))
    return normalize_vectors(np.concatenate([token_part, color_part], axis=-1))


def get_descriptor_length(feature_length: int) -> int:
    """Return the length after `compute_descriptors`: the tokens, and a cosine and a sine per colour channel."""
    return feature_length - STATISTIC_COUNT + 6


def get_same_object_threshold(features: np.ndarray) -> float:
    """Return the similarity to `features` above which a view shows the same object.

    Surfaces resemble each other more than objects do, so the threshold rises with homogeneity.
    """
    return SAME_OBJECT_COSINE + SAME_OBJECT_SLOPE * (get_mean_homogeneity(features) - 0.5)


def select_exemplars(descriptors: np.ndarray, count: int) -> list[int]:
    """Greedily select up to `count` row indices, maximizing each row's similarity to its nearest selected row."""
    similarities = descriptors @ descriptors.T
    coverage = np.full(len(descriptors), -1, similarities.dtype)
    selected: list[int] = []
    for _ in range(min(count, len(descriptors))):
        gains = np.maximum(similarities, coverage).sum(1)
        gains[selected] = -np.inf
        selected.append(int(gains.argmax()))
        coverage = np.maximum(coverage, similarities[selected[-1]])
    return selected
