"""The engine of the frozen trunk, which training and inference share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from sals_ros.core.frame import Shape, format_size, resize_image
from sals_ros.runtime.backend import Backend
from sals_ros.runtime.calibration_images import sample_crops
from sals_ros.runtime.engine import Engine
from sals_ros.runtime.network import Network, Sample
from sals_ros.segmentation.drmn.model_file import Contents, Tensors

CALIBRATION_IMAGE_COUNT = 20
CALIBRATION_MEAN = 115.0  # of the photographs' bytes
CALIBRATION_STD = 60.0
_engines: WeakValueDictionary[tuple[str, Backend], Engine] = WeakValueDictionary()


def load_trunk(contents: Contents, read_weights: Callable[[], Tensors], shape: Shape, backend: Backend) -> Engine:
    """Return the engine for encoded images of `shape`. Sensors with the same shape get the same engine."""

    def build_module() -> Any:
        from sals_ros.segmentation.drmn.dinov2.pretrained import build_trunk

        return build_trunk(read_weights(), contents.trained_blocks, shape)

    def build_samples() -> list[Sample]:
        images = sample_calibration_images(shape)
        return [((image[None].astype(np.float32) - CALIBRATION_MEAN) / CALIBRATION_STD,) for image in images]

    network = Network(
        f"drmn-trunk-{contents.trunk_digest}-{format_size(shape)}",
        (Path(__file__).with_name("transformer.py"),),
        build_module,
        build_samples,
        # Float attention is fused into one operation, which is faster than its int8 form.
        float_layer_patterns=(".*patch_embedding.*", ".*scaled_dot_product_attention.*"),
    )
    key = (network.name, backend)
    if (engine := _engines.get(key)) is None:
        engine = _engines[key] = backend.load(network)
    return engine


def sample_calibration_images(shape: Shape) -> list[np.ndarray]:
    """Return generic RGB photographs of `shape`, so that int8 calibration needs no user image in the file."""
    height, width = shape
    return [resize_image(crop, width, height) for crop in sample_crops(CALIBRATION_IMAGE_COUNT, width)]
