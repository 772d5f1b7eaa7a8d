"""Embedding of a whole image as a grid of patch descriptors."""

import math
from contextlib import suppress
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from platformdirs import user_cache_path
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from sals_ros.core.errors import SalsError
from sals_ros.core.files import write_atomically
from sals_ros.core.frame import resize_image
from sals_ros.recognition.features import COLOR_OFFSET, normalize_vectors
from sals_ros.runtime.backend import Backend
from sals_ros.runtime.calibration_images import sample_crops
from sals_ros.runtime.network import Network, compute_fingerprint
from sals_ros.runtime.weights import get_model_directory

PATCH_SIDE = 14  # pixels
ASPECT_RATIO = 4 / 3  # every image is stretched to it, so that one converted network serves all cameras
SAMPLE_IMAGE_COUNT = 20
POSITION_BIAS_RANK = 8
COLOR_WEIGHT = 0.5  # DINOv2 is trained to ignore colour, but colour can be all that separates two surfaces
HUE_GAIN = 3


def estimate_token_bias(tokens: np.ndarray) -> np.ndarray:
    """Return the hxwxD component that the BxhxwxD `tokens` of any images share at each position.

    It would make two textures similar, and one surface dissimilar at two positions.
    The low rank removes the content of `tokens`.
    """
    means = tokens.mean(0, dtype=np.float32).reshape(-1, tokens.shape[3])
    offsets = means - means.mean(0)
    axes = np.linalg.eigh(offsets.T @ offsets).eigenvectors[:, -POSITION_BIAS_RANK:]
    return (means.mean(0) + offsets @ axes @ axes.T).reshape(tokens.shape[1:])


class PatchBackbone:
    def __init__(self, model: str, patch_count: int, backend: Backend) -> None:
        directory = get_model_directory(model)
        row_count = round(math.sqrt(patch_count / ASPECT_RATIO))
        height = PATCH_SIDE * row_count
        width = PATCH_SIDE * round(patch_count / row_count)
        self.input_shape = (height, width)

        def build_module() -> Any:
            from sals_ros.models.dinov2.modules import PatchEncoder, build_backbone

            return build_backbone(PatchEncoder, model, self.input_shape, backend.device)

        network = Network(
            f"patches-{width}x{height}",
            (directory / "model.safetensors", Path(__file__).parents[2] / "models/dinov2/modules.py"),
            build_module,
            lambda: [(image[None],) for image in self._sample_images()],
            # Float attention is fused into one operation, which is faster than its int8 form.
            float_layer_patterns=(".*patch_embeddings.*", ".*scaled_dot_product_attention.*"),
        )
        self.signature = f"{network.name}-{compute_fingerprint(network.sources[:1])}"
        self._engine = backend.load(network)
        reference = self._load_reference(backend.precision)
        self.patch_count = math.prod(reference["tokens"].shape[1:3])
        self._token_bias = estimate_token_bias(reference["tokens"])
        self.reference_descriptors = self._build_descriptors(reference["tokens"], reference["colors"])

    def resize_image(self, image: np.ndarray) -> np.ndarray:
        return resize_image(image, *self.input_shape[::-1])

    def embed(self, image: np.ndarray) -> np.ndarray:
        """Return the hxwxD unit descriptors of an RGB `image` of `input_shape`."""
        return self._build_descriptors(*self._encode_image(image))

    def _encode_image(self, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each patch's token and mean colour."""
        tokens = self._engine.run_and_download(image[None])[0][0]
        return tokens, cv2.resize(image, tokens.shape[1::-1], interpolation=cv2.INTER_AREA)

    def _build_descriptors(self, tokens: np.ndarray, colors: np.ndarray) -> np.ndarray:
        colors = colors + np.float32(COLOR_OFFSET)
        hue = HUE_GAIN * np.log(colors / colors.mean(-1, keepdims=True))
        color_part = COLOR_WEIGHT * normalize_vectors(np.concatenate([np.cos(hue), np.sin(hue)], axis=-1))
        token_part = normalize_vectors(tokens - self._token_bias)
        return np.concatenate([token_part, color_part], axis=-1) / math.hypot(1, COLOR_WEIGHT)

    def _load_reference(self, precision: str) -> dict[str, np.ndarray]:
        """Return the tokens and colours of the sample images, from the cache directory if possible."""
        path = user_cache_path("sals_ros") / f"{self.signature}-{precision}-reference.safetensors"
        with suppress(OSError, SafetensorError):
            return load_file(path)
        tokens, colors = zip(*map(self._encode_image, self._sample_images()), strict=True)
        reference = {"tokens": np.array(tokens, np.float16), "colors": np.array(colors)}
        with suppress(OSError, SalsError):
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, save(reference))
        return reference

    def _sample_images(self) -> list[np.ndarray]:
        return [self.resize_image(crop) for crop in sample_crops(SAMPLE_IMAGE_COUNT, self.input_shape[1])]
