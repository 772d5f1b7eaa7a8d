"""Fusion of the class probabilities of several aligned sensors into one mask."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import cv2
import numpy as np

from sals_ros.core.class_mask import UNLABELED
from sals_ros.core.errors import SalsError, add_error_context
from sals_ros.core.frame import Shape, format_size, get_shape, is_same_aspect
from sals_ros.io.labels import resize_labels
from sals_ros.io.message_decoding import Pixels
from sals_ros.runtime.backend import Backend
from sals_ros.segmentation.drmn.model_file import DrmnModel
from sals_ros.segmentation.drmn.segmentation import Segmentation
from sals_ros.segmentation.drmn.segmenter import SensorSegmenter, to_pixels
from sals_ros.segmentation.drmn.sensor import Sensor

MIN_PROBABILITY = 1e-6
MIN_CLASS_FREQUENCY = 1e-4
# Each sensor's probabilities contain the class prior, so their product would count it several times. Bayes' rule
# for independent sensors gives an exponent of 1, but the sensors' errors are correlated and the loss is weighted.
PRIOR_EXPONENT = 0.2
RELIABILITY_EXPONENT = 4


class SensorFusion:
    """Pools the sensors' log-probabilities, weighted by their confidence in the pixel and reliability for the class."""

    def __init__(self, sensors: Sequence[Sensor]) -> None:
        self._sensor_names = [sensor.name for sensor in sensors]
        self.classes = sensors[0].classes
        for sensor in sensors:
            if sensor.classes != self.classes:
                raise SalsError(
                    f"'{sensors[0].name}' and '{sensor.name}' have different classes and cannot be fused; "
                    "learn them with the same class list, or teach one from the other"
                )
        frequencies = [sensor.class_frequencies or (1.0,) * len(self.classes) for sensor in sensors]
        self._log_prior = np.log(np.mean(frequencies, 0, np.float32).clip(MIN_CLASS_FREQUENCY))[:, None, None]
        has_reliabilities = all(sensor.class_reliabilities for sensor in sensors)
        self._class_weights = {
            sensor.name: np.array(sensor.class_reliabilities if has_reliabilities else [1], np.float32)
            ** RELIABILITY_EXPONENT
            for sensor in sensors
        }

    def fuse_segmentations(self, segmentations: Mapping[str, Segmentation]) -> Segmentation:
        """Fuse the results of any of the sensors for one instant. The output has the size of the first of them."""
        if not segmentations or segmentations.keys() - self._sensor_names:
            raise SalsError(f"expected images of some of the sensors {self._sensor_names}, not {list(segmentations)}")
        ordered = {name: segmentations[name] for name in self._sensor_names if name in segmentations}
        shapes = {name: get_shape(result.closed_set_labels) for name, result in ordered.items()}
        shape = next(iter(shapes.values()))
        if not all(is_same_aspect(shape, other) for other in shapes.values()):
            sizes = ", ".join(f"{name} has {format_size(other)}" for name, other in shapes.items())
            raise SalsError(f"only aligned images can be fused, but their aspect ratios differ: {sizes}")
        height, width = shape
        names = [name for name, result in ordered.items() if result.has_signal]
        usable = [ordered[name] for name in names]
        if not usable:
            probabilities = np.zeros((len(self.classes), 1, 1), np.float32)
            return Segmentation(np.full(shape, UNLABELED, np.uint8), probabilities, 0.0, has_signal=False)
        if len(usable) == 1:
            return replace(usable[0], closed_set_labels=resize_labels(usable[0].closed_set_labels, width, height))
        probabilities = self._pool_probabilities(names, usable)
        labels = select_classes(probabilities, shape)
        is_invalid = [resize_labels(result.closed_set_labels, width, height) == UNLABELED for result in usable]
        labels[np.all(is_invalid, 0)] = UNLABELED
        return Segmentation(labels, probabilities, float(np.mean([result.unknown_threshold for result in usable])))

    def _pool_probabilities(self, names: Sequence[str], segmentations: Sequence[Segmentation]) -> np.ndarray:
        """Return classes x h x w probabilities, at the highest resolution among `segmentations`."""
        height, width = max(result.probabilities.shape[1:] for result in segmentations)
        probabilities = np.stack([resize_planes(result.probabilities, width, height) for result in segmentations])
        is_valid = [resize_labels(result.closed_set_labels, width, height) != UNLABELED for result in segmentations]
        weights = probabilities.max(1) * is_valid + MIN_PROBABILITY
        weights /= weights.sum(0)
        class_weights = weights[:, None] * np.stack([self._class_weights[name] for name in names])[..., None, None]
        scores = (class_weights * np.log(probabilities + MIN_PROBABILITY)).sum(0) / class_weights.sum(0)
        diversity = 1 - (weights**2).sum(0)  # 0 where one sensor has all the weight
        # A mean alone is no more confident than its sensors, even where they agree.
        scores = (1 + diversity) * (scores - PRIOR_EXPONENT * diversity * self._log_prior)
        pooled = np.exp(scores - scores.max(0))
        known_probability = (weights * probabilities.sum(1)).sum(0)
        return pooled * (known_probability / pooled.sum(0))


def resize_planes(planes: np.ndarray, width: int, height: int) -> np.ndarray:
    return np.stack([cv2.resize(plane, (width, height)) for plane in planes])


def select_classes(probabilities: np.ndarray, shape: Shape) -> np.ndarray:
    """Return the uint8 id of the most probable class at `shape`. Only one class at a time has that size."""
    labels = np.zeros(shape, np.uint8)
    highest = np.zeros(shape, np.float32)
    for class_id in np.unique(probabilities.argmax(0)):
        plane = cv2.resize(probabilities[class_id], shape[::-1])
        labels[plane > highest] = class_id
        np.maximum(highest, plane, out=highest)
    return labels


class FusedSegmenter:
    """Runs the sensors `names` of a model on aligned images, and fuses their results."""

    def __init__(self, model: DrmnModel, names: Sequence[str], backend: Backend) -> None:
        model.check_sensor_names(names)
        self.sensors = [model.get_sensor(name) for name in names]
        self._fusion = SensorFusion(self.sensors)
        self.classes = self._fusion.classes
        self._segmenters = {name: SensorSegmenter(model, name, backend) for name in names}

    def __call__(self, images: Mapping[str, Pixels]) -> Segmentation:
        segmentations = {}
        for name, image in images.items():
            if name not in self._segmenters:
                raise SalsError(f"'{name}' is not one of the fused sensors {', '.join(self._segmenters)}")
            with add_error_context(f"sensor '{name}'"):
                segmentations[name] = self._segmenters[name](image)
        return self._fusion.fuse_segmentations(segmentations)

    def label(self, images: Mapping[str, np.ndarray]) -> Segmentation:
        """Fuse `images`, which are keyed by sensor and as for `SensorSegmenter.label`. Omit a sensor that failed."""
        return self({name: to_pixels(image) for name, image in images.items()})
