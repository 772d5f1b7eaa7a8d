"""Sources of pseudo-labels for a new sensor: the taught classes, or an existing sensor."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from sals_ros.core.class_mask import UNKNOWN_ID, UNLABELED
from sals_ros.core.errors import SalsError
from sals_ros.core.settings import Settings
from sals_ros.io.message_decoding import FrameDecoder, Pixels
from sals_ros.recognition.storage.class_store import ClassStore
from sals_ros.runtime.backend import Backend
from sals_ros.segmentation.drmn.model_file import DrmnModel
from sals_ros.segmentation.drmn.segmenter import SensorSegmenter
from sals_ros.segmentation.few_shot.segmenter import Segmenter

MIN_PROBABILITY = 0.35


class Teacher(Protocol):
    classes: Sequence[str]

    def __call__(self, image: Pixels) -> np.ndarray:
        """Return HxW class ids, with `UNLABELED` where the confidence is low."""


class SensorTeacher:
    def __init__(self, model: DrmnModel | None, name: str, settings: Settings) -> None:
        if model is None:
            raise SalsError(f"the model is new, so it has no sensor '{name}' to use as the teacher sensor")
        self._segmenter = SensorSegmenter(model, name, Backend.select(settings))
        self.classes: Sequence[str] = self._segmenter.sensor.classes

    def __call__(self, image: Pixels) -> np.ndarray:
        segmentation = self._segmenter(image)
        return np.where(segmentation.confidence() >= 255 * MIN_PROBABILITY, segmentation.labels, UNLABELED)


class ClassTeacher:
    """Uses the store's mask ids, so the sensor's ids agree with the classifier's masks."""

    def __init__(self, settings: Settings) -> None:
        store = ClassStore(settings.store_path)
        if not (classes := store.get_classes()):
            raise SalsError(f"{settings.store_path} holds no classes; teach some first, or use a teacher sensor")
        mask_ids = store.get_mask_ids()
        if len(mask_ids) < len(classes):
            raise SalsError(
                f"{len(classes) - len(mask_ids)} of the {len(classes)} classes have no mask id below {UNLABELED}; "
                "export the required classes to a new store"
            )
        names = {UNKNOWN_ID: "unknown"} | {mask_ids[class_id]: name for class_id, name in classes}
        self.classes: Sequence[str] = [names.get(mask_id, f"unused {mask_id}") for mask_id in range(max(names) + 1)]
        self._segmenter = Segmenter(settings)
        self._mask_ids = mask_ids
        self._decoder = FrameDecoder()

    def __call__(self, image: Pixels) -> np.ndarray:
        return self._segmenter.segment(self._decoder.to_rgb(*image)).render_mask(self._mask_ids, UNLABELED)
