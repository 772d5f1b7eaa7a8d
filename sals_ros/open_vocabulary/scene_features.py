"""SigLIP's patch features of a frame, from which any region is embedded without a further pass."""

from collections.abc import Sequence

import cv2
import numpy as np

from sals_ros.core.frame import get_shape
from sals_ros.core.mask import Box, Mask
from sals_ros.models.siglip.networks import PatchFeatures, SiglipNetworks
from sals_ros.tracking.windows import compute_tiles

TILE_FRACTION = 0.6  # of each side of the frame, which gives 2x2 tiles
TILE_OVERLAP = 0.2


class SceneFeatures:
    """The whole frame gives context, and its tiles give detail."""

    def __init__(self, networks: SiglipNetworks, image: np.ndarray) -> None:
        self._networks = networks
        self.image = image
        self._shape = get_shape(image)
        height, width = self._shape
        tiles = compute_tiles(TILE_FRACTION * width, TILE_FRACTION * height, self._shape, TILE_OVERLAP)
        self._windows = [Box.from_shape(self._shape), *tiles]
        self._features = [networks.encode_patches(image[window.slices]) for window in self._windows]

    def compute_similarity_map(self, query: np.ndarray) -> np.ndarray:
        """Return each pixel's cosine to the embedding `query`, averaged over the windows that contain the pixel."""
        grid_size = self._networks.grid_size
        sums = np.zeros(self._shape, np.float32)
        counts = np.zeros(self._shape, np.float32)
        for window, features in zip(self._windows, self._features, strict=True):
            similarities = (self._networks.embed_patches(features) @ query).reshape(grid_size, grid_size)
            sums[window.slices] += cv2.resize(similarities, (window.width, window.height))
            counts[window.slices] += 1
        return sums / np.maximum(counts, 1)

    def embed_masks(self, masks: Sequence[Mask]) -> np.ndarray:
        """Return an embedding for each of `masks`, pooled over its patches in all windows."""
        features = PatchFeatures(*map(np.concatenate, zip(*self._features, strict=True)))
        coverages = [
            np.concatenate([self._measure_coverage(mask, window) for window in self._windows]) for mask in masks
        ]
        return self._networks.embed_regions(features, np.stack(coverages))

    def _measure_coverage(self, mask: Mask, window: Box) -> np.ndarray:
        """Return the fraction of each patch of `window` that `mask` covers."""
        size = (self._networks.grid_size,) * 2
        return cv2.resize(mask.to_array(window).astype(np.float32), size, interpolation=cv2.INTER_AREA).ravel()
