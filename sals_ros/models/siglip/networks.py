"""SigLIP 2's networks on a backend, with their preprocessing."""

from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from safetensors import SafetensorError, safe_open
from tokenizers import Tokenizer

from sals_ros.core.errors import SalsError
from sals_ros.runtime.backend import Backend
from sals_ros.runtime.engine import Engine
from sals_ros.runtime.network import Network, compute_fingerprint
from sals_ros.runtime.weights import MODEL_FILE_NAMES, WEIGHTS_FILE_NAME, get_model_directory

FETCH_COMMAND = "sals models fetch --words"
TOKENIZER_FILE_NAME = "tokenizer.json"
TOKEN_TABLE = "text_model.embeddings.token_embedding.weight"
PATCH_KERNEL = "vision_model.embeddings.patch_embedding.weight"
PATCH_POSITIONS = "vision_model.embeddings.position_embedding.weight"
MIN_ATTENTION_LOGIT = -40  # lower ones give denormal floats, whose arithmetic is slow
TOKEN_COUNT = 64  # the model was trained on texts padded to this length, and pools the last position


class PatchFeatures(NamedTuple):
    """The inputs of the attention pooling for N patches in row-major order, with H heads."""

    attention_logits: np.ndarray  # NxH
    values: np.ndarray  # NxHxD/H


def get_siglip_directory(model: str, download: bool = False) -> Path:
    """Return the directory of `model`. Only `download` starts its 1.5 GB download."""
    return get_model_directory(model, download, (*MODEL_FILE_NAMES, TOKENIZER_FILE_NAME), FETCH_COMMAND)


class SiglipNetworks:
    """Each engine is loaded on first use. Embeddings have unit length, so their dot product is the cosine."""

    def __init__(self, model: str, backend: Backend) -> None:
        self._directory = get_siglip_directory(model)
        self._backend = backend
        self._sources = (self._directory / WEIGHTS_FILE_NAME, Path(__file__).with_name("modules.py"))
        self.fingerprint = compute_fingerprint(self._sources)
        try:
            with safe_open(self._sources[0], "numpy") as weights:
                self._text_width = weights.get_slice(TOKEN_TABLE).get_shape()[1]
                self._image_width, _, patch_size, _ = weights.get_slice(PATCH_KERNEL).get_shape()
                self.grid_size = round(weights.get_slice(PATCH_POSITIONS).get_shape()[0] ** 0.5)
        except (SafetensorError, ValueError) as error:
            raise SalsError(f"siglip_model '{model}' is not a fixed-resolution SigLIP 2 model") from error
        self._image_size = self.grid_size * patch_size

    def load_all(self) -> None:
        """Load the tokenizer and every engine now, so that no later call waits for one."""
        _ = self._tokenizer, self._patch_encoder, self._region_head, self._text_encoder

    def encode_patches(self, image: np.ndarray) -> PatchFeatures:
        """Encode an RGB `image` of any size. As in training, it is resized to a square and not cropped."""
        resized = Image.fromarray(image).resize((self._image_size, self._image_size), Image.Resampling.BILINEAR)
        attention_logits, values = self._patch_encoder.run_and_download(np.array(resized)[None])
        return PatchFeatures(attention_logits[0], values[0])

    def embed_regions(self, features: PatchFeatures, weights: np.ndarray) -> np.ndarray:
        """Return RxD embeddings. Each row of the RxN `weights` scales the pooling's attention to the N patches."""
        logits = features.attention_logits.T[:, None] + np.log(np.maximum(weights, 1e-30), dtype=np.float32)
        attention = np.exp(np.maximum(logits - logits.max(2, keepdims=True), MIN_ATTENTION_LOGIT))
        pooled_values = attention / attention.sum(2, keepdims=True) @ features.values.swapaxes(0, 1)
        return self._region_head.run_and_download(pooled_values.swapaxes(0, 1).reshape(1, len(weights), -1))[0][0]

    def embed_patches(self, features: PatchFeatures) -> np.ndarray:
        """Return NxD embeddings, each of a region that is a single patch."""
        return self._region_head.run_and_download(features.values.reshape(1, len(features.values), -1))[0][0]

    def embed_text(self, text: str) -> np.ndarray:
        """Embed `text` in lower case, as in training. The tokenizer file does not convert it."""
        token_ids = self._tokenizer.encode(text.lower()).ids
        with safe_open(self._sources[0], "numpy") as weights:
            table = weights.get_slice(TOKEN_TABLE)
            rows = np.concatenate([table[token_id : token_id + 1] for token_id in token_ids], dtype=np.float32)
        return self._text_encoder.run_and_download(rows[None])[0][0]

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        path = self._directory / TOKENIZER_FILE_NAME
        try:
            tokenizer = Tokenizer.from_file(str(path))
        except Exception as error:  # the library raises the base class
            raise SalsError(f"{path.resolve()} is missing or damaged; delete it and run `{FETCH_COMMAND}`") from error
        tokenizer.enable_padding(length=TOKEN_COUNT)
        tokenizer.enable_truncation(TOKEN_COUNT)
        return tokenizer

    @cached_property
    def _patch_encoder(self) -> Engine:
        return self._load("PatchEncoder", np.zeros((1, self._image_size, self._image_size, 3), np.uint8))

    @cached_property
    def _region_head(self) -> Engine:
        return self._load("RegionHead", np.zeros((1, 2, self._image_width), np.float32), dynamic_axes={0: (1,)})

    @cached_property
    def _text_encoder(self) -> Engine:
        return self._load("TextEncoder", np.zeros((1, TOKEN_COUNT, self._text_width), np.float32))

    def _load(self, class_name: str, sample: np.ndarray, **options: Any) -> Engine:
        def build_module() -> Any:
            from sals_ros.models.siglip import modules

            return getattr(modules, class_name)(self._directory)

        # Not quantized, so that the threshold of a text search holds on every backend.
        name = f"siglip-{class_name}"
        network = Network(name, self._sources, build_module, lambda: [(sample,)], quantize=False, **options)
        return self._backend.load(network)
