"""Semantic segmentation of one sensor's images."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from sals_ros.core.class_mask import UNLABELED
from sals_ros.core.errors import add_error_context
from sals_ros.io.labeled_images import Example
from sals_ros.io.labels import resize_labels
from sals_ros.io.message_decoding import Pixels
from sals_ros.runtime.backend import Backend
from sals_ros.runtime.network import Network, Sample
from sals_ros.segmentation.drmn.dinov2.input_encoding import encode_values, halve_image
from sals_ros.segmentation.drmn.dinov2.trunk_engine import (
    CALIBRATION_MEAN,
    CALIBRATION_STD,
    load_trunk,
    sample_calibration_images,
)
from sals_ros.segmentation.drmn.metrics import SegmentationMetrics
from sals_ros.segmentation.drmn.model_file import DrmnModel
from sals_ros.segmentation.drmn.segmentation import Segmentation

NETWORK_SOURCES = tuple(
    Path(__file__).parent / name for name in ("network.py", "dinov2/head.py", "dinov2/transformer.py")
)


class SensorSegmenter:
    """Runs one sensor of a model. Its weights are merged once, so alternating between sensors loads nothing."""

    def __init__(self, model: DrmnModel, name: str, backend: Backend) -> None:
        self._model = model
        self.sensor = model.get_sensor(name)
        self._trunk = None
        if model.contents.has_trunk:
            self._trunk = load_trunk(model.contents, model.read_trunk_weights, self.sensor.shape, backend)
        # The cache key depends only on this sensor's digest, so adding a sensor does not invalidate it.
        network = Network(
            f"drmn-{self.sensor.digest}",
            NETWORK_SOURCES,
            self._build_network,
            self._build_samples,
            quantize=self._trunk is None,  # DINOv2's head is a small part of the time, and stays as it was trained
            is_transformer=False,
        )
        self._engine = backend.load(network)

    def __call__(self, image: Pixels) -> Segmentation:
        values = self.sensor.convert_image(image)
        resized_values = self.sensor.resize_values(values)
        (class_ids,), (probabilities,) = self._engine.run_and_download(*self._prepare_inputs(resized_values))
        class_ids = resize_labels(class_ids.astype(np.uint8), values.shape[1], values.shape[0])
        if values.dtype.kind == "f":
            class_ids[np.isnan(values)] = UNLABELED
        return Segmentation(
            class_ids, probabilities, self.sensor.unknown_threshold or 0.0, self.sensor.has_signal(resized_values)
        )

    def label(self, image: np.ndarray) -> Segmentation:
        """Segment an HxWx3 RGB image, or an HxW one in the sensor's units (depth: uint16 mm or float metres)."""
        return self(to_pixels(image))

    def evaluate_examples(self, examples: Iterable[Example]) -> SegmentationMetrics:
        metrics = SegmentationMetrics(len(self.sensor.classes))
        for source, image, truth in examples:
            with add_error_context(source):
                metrics.add(truth, self(image))
        return metrics

    def _prepare_inputs(self, values: np.ndarray) -> Sample:
        if self._trunk is None:
            return (values[None],)
        image = encode_values(values, self.sensor)
        return halve_image(image)[None], *self._trunk(image[None])

    def _build_network(self) -> Any:
        from sals_ros.segmentation.drmn.network import InferenceNetwork, build_sensor_network

        return InferenceNetwork(build_sensor_network(self._model, self.sensor.name), self.sensor)

    def _build_samples(self) -> list[Sample]:
        """Return generic photographs in the sensor's units. Without quantization, one is enough for the export."""
        sensor = self.sensor
        images = sample_calibration_images(sensor.shape)[: 1 if self._trunk else None]
        if sensor.kind != "colour":
            grays = (image.mean(2, np.float32, keepdims=True) for image in images)
            images = [(gray - CALIBRATION_MEAN) / CALIBRATION_STD * sensor.deviation + sensor.mean for gray in grays]
        return [self._prepare_inputs(image) for image in images]


def to_pixels(image: np.ndarray) -> Pixels:
    """Attach the encoding to an HxWx3 RGB image or an HxW image of measurements."""
    return image, "rgb8" if image.ndim == 3 else "generic"
