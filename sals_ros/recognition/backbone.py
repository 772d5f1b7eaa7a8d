"""Embedding of crops as feature vectors."""

import json
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from sals_ros.core.crop import get_coverage
from sals_ros.core.frame import resize_image
from sals_ros.recognition.features import STATISTIC_COUNT, compute_dot_products, normalize_vectors
from sals_ros.runtime.backend import Backend
from sals_ros.runtime.calibration_images import sample_crops
from sals_ros.runtime.network import Network, compute_fingerprint
from sals_ros.runtime.weights import get_model_directory

MAX_BRIGHTNESS_GAIN = 4.0
TARGET_BRIGHTNESS = 200  # of the 99th percentile
CENTER_SIGMA = 0.2  # of the Gaussian pooling weights, relative to the crop's side
MARGIN_WEIGHT = 0.4  # in pooling, of the patches that adjoin the mask
MIN_ATTENTION_WEIGHT = 1e-12
MODULE_DIRECTORY = Path(__file__).parents[1] / "models/dinov2"


class Backbone:
    """With `is_plain`, as in the thesis, a crop's mask is ignored, patches are pooled evenly and there is no gain."""

    def __init__(self, model: str, size: int, backend: Backend, is_plain: bool = False) -> None:
        directory = get_model_directory(model)

        def build_module() -> Any:
            from sals_ros.models.dinov2.crop_encoder import CropEncoder
            from sals_ros.models.dinov2.modules import build_backbone

            return build_backbone(CropEncoder, model, (size, size), backend.device)

        network = Network(
            f"backbone-{size}",
            (directory / "model.safetensors", MODULE_DIRECTORY / "modules.py", MODULE_DIRECTORY / "crop_encoder.py"),
            build_module,
            lambda: [(crop[None], self._build_attention_bias(None)) for crop in sample_crops(30, size)],
            float_layer_patterns=(".*patch_embeddings.*", ".*scaled_dot_product_attention.*"),
        )
        self.size = size
        self.is_plain = is_plain
        self.weights_fingerprint = compute_fingerprint(network.sources[:1])
        # int8 and float features agree to a cosine of 0.99, so the signature omits the runtime.
        self.signature = f"{network.name}-{self.weights_fingerprint}-{'plain' if is_plain else 'masked'}-2"
        self._directory = directory
        self._engine = backend.load(network)

    @cached_property
    def _config(self) -> dict[str, Any]:
        return json.loads((self._directory / "config.json").read_bytes())

    def read_feature_length(self) -> int:
        """Return the length of the vectors from `embed`, according to the model's configuration."""
        config = self._config
        token_length = config["hidden_sizes"][-1] if "hidden_sizes" in config else config["hidden_size"]
        return 2 * token_length + STATISTIC_COUNT

    def embed(self, crop: np.ndarray) -> np.ndarray:
        """Return the feature vector of a `crop` of any size. The `features` module describes its layout.

        The alpha channel of an RGBA crop is a mask. No token attends to a patch that is more than one patch outside it.
        """
        coverage = None if self.is_plain else get_coverage(crop)
        pixels = resize_image(np.ascontiguousarray(crop[..., :3]), self.size, self.size)
        if not self.is_plain:
            pixels = brighten_crop(pixels, coverage)
        cls_token, grid = self._engine.run_and_download(pixels[None], self._build_attention_bias(coverage))
        grid_side = grid.shape[1]
        patches = grid.reshape(grid_side**2, -1)
        mask_weights, context_weights = compute_patch_weights(coverage, grid_side)
        weights = (1 - MARGIN_WEIGHT) * mask_weights + MARGIN_WEIGHT * context_weights
        center_weights = build_center_weights(grid_side)
        pooled_token = compute_weighted_mean(patches, weights if self.is_plain else weights * center_weights)
        colors = cv2.resize(pixels, (grid_side, grid_side), interpolation=cv2.INTER_AREA).reshape(-1, 3)
        mean_color = compute_weighted_mean(colors, mask_weights * center_weights)
        homogeneity = np.square(compute_weighted_mean(normalize_vectors(patches), context_weights)).sum()
        statistics = [1.0 if coverage is None else coverage.mean() / 255, homogeneity]
        return np.concatenate([cls_token[0], pooled_token, mean_color, statistics], dtype=np.float32)

    def _build_attention_bias(self, coverage: np.ndarray | None) -> np.ndarray:
        _, weights = compute_patch_weights(coverage, self.size // self._config.get("patch_size", self.size))
        global_token_count = 1 + self._config.get("num_register_tokens", 0)
        return np.pad(np.log(weights + MIN_ATTENTION_WEIGHT), (global_token_count, 0)).reshape(1, 1, 1, -1)


def brighten_crop(pixels: np.ndarray, coverage: np.ndarray | None) -> np.ndarray:
    """Apply a gain according to the masked `pixels`. Dark crops lose accuracy, especially with int8."""
    samples = pixels[::4, ::4]
    if coverage is not None:
        sample_coverage = cv2.resize(coverage, samples.shape[1::-1], interpolation=cv2.INTER_AREA)
        samples = samples[sample_coverage >= sample_coverage.max() / 2]
    gain = np.clip(TARGET_BRIGHTNESS / max(np.percentile(samples, 99), 1), 1, MAX_BRIGHTNESS_GAIN)
    return cv2.convertScaleAbs(pixels, alpha=gain)


def compute_patch_weights(coverage: np.ndarray | None, grid_side: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each patch's weight in the mask, and in the mask with a margin of one patch, in [0, 1].

    The margin shows an object's silhouette, without which DINOv2 does not match it to an image of the object.
    """
    weights = np.ones((grid_side, grid_side), np.float32)
    if coverage is not None:
        weights = np.square(cv2.resize(coverage.astype(np.float32), weights.shape, interpolation=cv2.INTER_AREA))
        weights = weights / weights.max() if weights.any() else np.ones_like(weights)
    return weights.ravel(), cv2.dilate(weights, np.ones((3, 3), np.uint8)).ravel()


@cache
def build_center_weights(grid_side: int) -> np.ndarray:
    """Return a Gaussian over the patches. The edges of an object's image show its background."""
    kernel = cv2.getGaussianKernel(grid_side, CENTER_SIGMA * grid_side, cv2.CV_32F)
    return (kernel * kernel.T).ravel()


def compute_weighted_mean(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return compute_dot_products(weights[None] / weights.sum(), rows.T)[0]
