"""Few-shot baselines on plain torch DINOv2-S, 448 pixels wide, with unit last-layer tokens and no unknown."""

from collections.abc import Mapping

import cv2
import numpy as np
import torch
from transformers import AutoModel

from benchmarks.segmentation_data import Regions
from sals_ros.core.mask import Mask

WIDTH = 448
PATCH_SIDE = 14
NEIGHBOR_COUNT = 30  # this and the temperature are Hummingbird's
TEMPERATURE = 0.02
RIDGE_PENALTY = 1e-3


class PlainDinov2:
    def __init__(self) -> None:
        self._model = AutoModel.from_pretrained("facebook/dinov2-small").eval()
        self._grids: dict[int, np.ndarray] = {}  # by the identity of the image

    @torch.inference_mode()
    def embed(self, image: np.ndarray) -> np.ndarray:
        row_count = round(WIDTH * image.shape[0] / image.shape[1] / PATCH_SIDE)
        resized = cv2.resize(image, (WIDTH, row_count * PATCH_SIDE), interpolation=cv2.INTER_AREA)
        pixels = (torch.tensor(resized) / 255 - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor(
            [0.229, 0.224, 0.225]
        )
        tokens = self._model(pixels.permute(2, 0, 1)[None]).last_hidden_state[0, 1:]
        return torch.nn.functional.normalize(tokens).unflatten(0, (row_count, -1)).numpy()

    def embed_cached(self, image: np.ndarray) -> np.ndarray:
        """The caller must keep `image` alive."""
        if id(image) not in self._grids:
            self._grids[id(image)] = self.embed(image)
        return self._grids[id(image)]


class Baselines:
    """Class ids count from 1, in the order of `regions_by_name`."""

    def __init__(self, backbone: PlainDinov2, regions_by_name: Mapping[str, Regions]) -> None:
        self._backbone = backbone
        groups = [np.concatenate([self._select_patches(*item) for item in items]) for items in regions_by_name.values()]
        self._patches = np.concatenate(groups)
        self._targets = np.repeat(np.eye(len(groups), dtype=np.float32), list(map(len, groups)), 0)
        scatter = np.mean([group.T @ group / len(group) for group in groups], 0)
        means = np.stack([group.mean(0) for group in groups], 1) / len(groups)
        self._weights = np.linalg.solve(scatter + RIDGE_PENALTY * np.eye(len(scatter)), means).astype(np.float32)

    def _select_patches(self, image: np.ndarray, mask: Mask) -> np.ndarray:
        grid = self._backbone.embed_cached(image)
        coverage = cv2.resize(mask.to_array().astype(np.float32), grid.shape[1::-1], interpolation=cv2.INTER_AREA)
        return grid[coverage >= min(0.5, coverage.max())]

    def predict_nearest_patch(self, image: np.ndarray) -> np.ndarray:
        similarities = torch.tensor(self._backbone.embed_cached(image) @ self._patches.T)
        values, indices = similarities.topk(NEIGHBOR_COUNT)
        weights = (values / TEMPERATURE).softmax(2).numpy()
        return upsample_labels(np.einsum("hwk,hwkc->hwc", weights, self._targets[indices.numpy()]), image)

    def predict_ridge(self, image: np.ndarray) -> np.ndarray:
        return upsample_labels(self._backbone.embed_cached(image) @ self._weights, image)


def upsample_labels(scores: np.ndarray, image: np.ndarray) -> np.ndarray:
    return 1 + cv2.resize(scores, image.shape[1::-1]).argmax(2)
