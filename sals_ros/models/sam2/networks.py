"""SAM 2.1's networks at one input size, loaded on a backend."""

import copy
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from sals_ros.core.mask import Box
from sals_ros.runtime.backend import Backend
from sals_ros.runtime.calibration_images import sample_crops
from sals_ros.runtime.engine import DeviceArrays, Engine
from sals_ros.runtime.network import Network, Sample
from sals_ros.runtime.weights import get_model_directory

PROMPTED_AGE = 7  # the memory age that marks a prompted frame
POINTER_COUNT = 8
MAX_TRACKING_SIZE = 512  # pixels; larger inputs are used for prompts
ATTENTION = ".*scaled_dot_product_attention.*"  # in floats it is one fused operation, faster than its int8 form
# The other layers have negligible cost and cause most of the int8 error.
ENCODER_FLOAT_LAYERS = (ATTENTION, ".*patch_embed.*", ".*neck.*")
PROPAGATOR_FLOAT_LAYERS = (
    ATTENTION,
    ".*(_head|hypernetworks|pointer_projection|pointer_age_projection|upscale|mask_downsampler.layers).*",
    "^/matmul.*",
)


class Sam2Networks:
    """Each engine is loaded on first use. `modules` documents their inputs and outputs."""

    def __init__(self, model: str, size: int, backend: Backend, memory_count: int = 2) -> None:
        self.size = size
        self.memory_count = memory_count
        self._directory = get_model_directory(model)
        self._backend = backend
        self._last_encoding: tuple[np.ndarray, list[Box], DeviceArrays] = (np.empty(0), [], ())

    def encode_windows(self, image: np.ndarray, windows: Sequence[Box]) -> DeviceArrays:
        """Return the features of each window. The last result is cached: objects added together share a window."""
        x0, y0, x1, y1 = zip(*windows, strict=True)
        bounds = Box(min(x0), min(y0), max(x1), max(y1))
        region = image[bounds.slices]
        windows = [window.translate(-bounds.x0, -bounds.y0) for window in windows]
        last_region, last_windows, features = self._last_encoding
        if windows != last_windows or not np.array_equal(region, last_region):
            region = region.copy()
            features = self.image_encoder(self.image_encoder.resize_windows(region, windows, self.size))
            self._last_encoding = (region, windows, features)
        return features

    @cached_property
    def image_encoder(self) -> Engine:
        is_large = self.size > MAX_TRACKING_SIZE

        def get_samples() -> list[Sample]:
            return [(crop[None],) for crop in sample_crops(10 if is_large else 20, self.size)]

        # With 7-bit weights, automatic mode misses whole objects.
        return self._load(
            "ImageEncoder", get_samples, float_layer_patterns=ENCODER_FLOAT_LAYERS, requires_vnni_for_int8=is_large
        )

    @cached_property
    def point_prompt_decoder(self) -> Engine:
        def get_samples() -> list[Sample]:
            features = self.image_encoder(sample_crops(1, self.size))
            return [(*features, np.zeros((2, 3, 2), np.float32), np.ones((2, 3), np.int64))]

        return self._load("PointPromptDecoder", get_samples, quantize=False, dynamic_axes={3: (0, 1), 4: (0, 1)})

    @cached_property
    def mask_prompt_encoder(self) -> Engine:
        def get_samples() -> list[Sample]:
            return [(*self.image_encoder(sample_crops(1, self.size)), np.ones((1, self.size, self.size), np.float32))]

        return self._load("MaskPromptEncoder", get_samples, quantize=False)

    @cached_property
    def mask_propagator(self) -> Engine:
        return self._load(
            "MaskPropagator",
            self._get_propagator_samples,
            f"x{self.memory_count}",
            float_layer_patterns=PROPAGATOR_FLOAT_LAYERS,
            smooth_quant=False,
        )

    def _get_propagator_samples(self) -> list[Sample]:
        """Each sample has an elliptical mask in memory, and the same image translated."""
        rng = np.random.default_rng(0)
        size = self.size
        memory_ages = np.array([[PROMPTED_AGE, *range(1, self.memory_count)]])
        pointer_ages = np.arange(POINTER_COUNT, dtype=np.float32)[None]
        samples = []
        for crop in sample_crops(10, size):
            axes = (rng.uniform(0.15, 0.45, 2) * size).astype(int).tolist()
            mask = cv2.ellipse(np.zeros((size, size), np.float32), (size // 2, size // 2), axes, 0, 0, 360, 1, -1)
            memory, pointer = self.mask_prompt_encoder(*self.image_encoder(crop[None]), mask[None])
            features = self.image_encoder(np.roll(crop, rng.integers(-size // 16, size // 16, 2), (0, 1))[None])
            memories = np.stack([memory] * self.memory_count, 1)
            pointers = np.stack([pointer] * POINTER_COUNT, 1)
            samples.append((*features, memories, memory_ages, pointers, pointer_ages))
        return samples

    @cached_property
    def _model(self) -> Any:
        from sals_ros.models.sam2.modules import load_sam2

        return load_sam2(self._directory, self.size)

    def _load(
        self, class_name: str, get_samples: Callable[[], Sequence[Sample]], variant: str = "", **options: Any
    ) -> Engine:
        def build_module() -> Any:
            from sals_ros.models.sam2 import modules

            module = getattr(modules, class_name)(self._model)
            # An engine moves its layers in place, and the other modules are built from `_model` on the CPU.
            return module if self._backend.device == "cpu" else copy.deepcopy(module)

        sources = (self._directory / "model.safetensors", Path(__file__).with_name("modules.py"))
        name = f"sam2-{class_name}-{self.size}{variant}"
        return self._backend.load(Network(name, sources, build_module, get_samples, **options))
