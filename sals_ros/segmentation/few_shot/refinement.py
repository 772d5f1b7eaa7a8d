"""Upsampling of patch scores to pixel labels whose boundaries follow the image's edges, by a guided filter.

Each patch becomes a square tile of pixels, in which only a few classes compete. So the cost is nearly independent
of the number of classes.
"""

from collections.abc import Callable
from functools import cache, partial

import cv2
import numpy as np

TILE_SIDE = 14  # pixels
TILE_CELLS = 2  # per side; the filter's coefficients are fitted for each cell
WINDOW = (3, 3)  # cells, or patches
REGULARIZATION = 1e-4  # colour variance, on a scale of 0 to 1, below which a window is only blurred
SHARPENING_GAIN = 0.6  # restores the thin objects that attention and interpolation blur
HYSTERESIS = 0.14  # the score by which a class must lead to replace the previous label
CANDIDATE_COUNT = 4  # classes per tile
MAX_CHANNEL_COUNT = 128  # of an OpenCV image
FULL_CONFIDENCE_MARGIN = 0.5


def filter_planes(planes: np.ndarray, apply_filter: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Apply an OpenCV filter to an HxWx... array with any number of channels."""
    channels = planes.reshape(*planes.shape[:2], -1)
    chunks = [
        channels[..., start : start + MAX_CHANNEL_COUNT] for start in range(0, channels.shape[2], MAX_CHANNEL_COUNT)
    ]
    result = apply_filter(channels) if len(chunks) == 1 else np.dstack(list(map(apply_filter, chunks)))
    return result.reshape(*result.shape[:2], *planes.shape[2:])


def blur_planes(planes: np.ndarray) -> np.ndarray:
    kernel = np.full(WINDOW[0], 1 / WINDOW[0], np.float32)
    return filter_planes(planes, lambda chunk: cv2.sepFilter2D(chunk, -1, kernel, kernel))


def sharpen_scores(scores: np.ndarray) -> np.ndarray:
    return scores + SHARPENING_GAIN * (scores - blur_planes(scores))


def invert_matrices(matrices: np.ndarray) -> np.ndarray:
    """Invert ...x3x3 symmetric `matrices` by their cofactors, which is several times faster than LAPACK."""
    cofactors = np.cross(np.roll(matrices, -1, -2), np.roll(matrices, -2, -2))
    return cofactors / np.einsum("...c,...c->...", matrices[..., 0, :], cofactors[..., 0, :])[..., None, None]


def fit_coefficients(scores: np.ndarray, image: np.ndarray) -> np.ndarray:
    """Return each cell's 4xK affine map from RGB, on a scale of 0 to 1, to the hxwxK `scores`."""
    size = (TILE_CELLS * scores.shape[1], TILE_CELLS * scores.shape[0])
    colors = cv2.resize(image, size, interpolation=cv2.INTER_AREA)[..., None] / np.float32(255)
    mean_colors = blur_planes(colors)

    def compute_covariances(values: np.ndarray, mean_values: np.ndarray) -> np.ndarray:
        return blur_planes(colors * values) - mean_colors * mean_values

    covariances = compute_covariances(colors.swapaxes(2, 3), mean_colors.swapaxes(2, 3))
    cell_scores = filter_planes(scores, lambda chunk: cv2.resize(chunk, size))[:, :, None]
    mean_scores = blur_planes(cell_scores)
    precisions = invert_matrices(covariances + REGULARIZATION * np.eye(3, dtype=np.float32))
    slopes = precisions @ compute_covariances(cell_scores, mean_scores)
    return blur_planes(np.concatenate([slopes, mean_scores - mean_colors.swapaxes(2, 3) @ slopes], 2))


@cache
def get_interpolation_matrix() -> np.ndarray:
    """Return the bilinear weights from a tile's cells, with a border of one cell, to its pixels."""
    positions = (np.arange(TILE_SIDE) + 0.5) * TILE_CELLS / TILE_SIDE + 0.5
    weights = np.maximum(1 - np.abs(np.arange(TILE_CELLS + 2)[:, None] - positions), 0)
    return np.kron(weights, weights).astype(np.float32)


def split_tiles(image: np.ndarray) -> np.ndarray:
    """Return a view of an HxWx... `image` as rows x columns x `TILE_SIDE` x `TILE_SIDE` x ..."""
    return image.reshape(len(image) // TILE_SIDE, TILE_SIDE, -1, TILE_SIDE, *image.shape[2:]).swapaxes(1, 2)


def refine_labels(scores: np.ndarray, image: np.ndarray, previous_labels: np.ndarray | None = None) -> np.ndarray:
    """Return the index of the highest of the hxwxK `scores` in the RGB `image`, at `TILE_SIDE` pixels per patch.

    `previous_labels` holds the index that wins a near tie at each pixel, or -1.
    """
    labels = scores.argmax(2).astype(np.uint16).repeat(TILE_SIDE, 0).repeat(TILE_SIDE, 1)
    deficits = scores - scores.max(2, keepdims=True)
    is_leader = deficits == 0
    if previous_labels is not None:
        center_labels = split_tiles(previous_labels)[:, :, TILE_SIDE // 2, TILE_SIDE // 2, None]
        is_leader |= (deficits > -HYSTERESIS) & (center_labels == np.arange(scores.shape[2]))
    is_contender = filter_planes(is_leader.view(np.uint8), partial(cv2.dilate, kernel=None)) > 0
    rows, columns = np.nonzero(is_contender.sum(2) > 1)
    if not len(rows):
        return labels
    indices = np.flatnonzero(is_contender.any((0, 1)))
    ranks = np.where(is_contender, -blur_planes(deficits) - deficits, np.inf)[rows, columns][:, indices]
    candidates = np.argsort(ranks, 1)[:, :CANDIDATE_COUNT]
    is_unused = np.isinf(np.take_along_axis(ranks, candidates, 1))
    candidates = np.where(is_unused, candidates[:, :1], candidates)

    image = cv2.resize(image, labels.shape[::-1])
    coefficients = fit_coefficients(np.ascontiguousarray(scores[..., indices]), image)
    cell_rows, cell_columns = (
        (TILE_CELLS * tiles[:, None] + np.arange(-1, TILE_CELLS + 1)).clip(0, length - 1)
        for tiles, length in zip((rows, columns), coefficients.shape, strict=False)
    )
    cells = (cell_rows[:, :, None] * coefficients.shape[1] + cell_columns[:, None]).reshape(len(rows), -1)
    # Axes: coefficient, candidate, tile, and cell or pixel.
    tile_coefficients = coefficients.reshape(-1, 4, len(indices)).swapaxes(0, 1)[:, cells, candidates.T[..., None]]
    pixel_coefficients = tile_coefficients.reshape(-1, cells.shape[1]) @ get_interpolation_matrix()
    *slopes, pixel_scores = pixel_coefficients.reshape(*tile_coefficients.shape[:3], -1)
    for slope, channel in zip(slopes, cv2.split(cv2.blur(image, WINDOW)), strict=True):  # blurred against speckles
        slope *= split_tiles(channel)[rows, columns].reshape(len(rows), -1) * np.float32(1 / 255)
        pixel_scores += slope
    candidate_labels = indices[candidates.T[..., None]].astype(np.uint16)
    if previous_labels is not None:
        previous_tiles = split_tiles(previous_labels)[rows, columns].reshape(len(rows), -1)
        pixel_scores += np.float32(HYSTERESIS) * (previous_tiles == candidate_labels)
    tile_labels = (candidate_labels * (pixel_scores == pixel_scores.max(0))).max(0)
    split_tiles(labels)[rows, columns] = tile_labels.reshape(-1, TILE_SIDE, TILE_SIDE)
    return labels


def compute_confidence(scores: np.ndarray) -> np.ndarray:
    """Map each patch's lead of its highest score over the second to 128..255."""
    second, first = np.moveaxis(np.partition(scores, -2, axis=2)[..., -2:], 2, 0)
    return np.rint(128 + 127 * np.minimum((first - second) / FULL_CONFIDENCE_MARGIN, 1)).astype(np.uint8)
