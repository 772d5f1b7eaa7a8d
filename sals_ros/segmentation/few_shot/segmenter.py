"""The dense segmentation stage: a class or unknown for every pixel, from the lessons in the class store."""

import logging
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from sals_ros.core.errors import SalsError
from sals_ros.core.frame import Frame, Shape, check_image, get_shape
from sals_ros.core.segmentation import Segmentation
from sals_ros.core.settings import SegmentationSettings
from sals_ros.recognition.storage.class_store import ClassStore, StoredView
from sals_ros.recognition.storage.patch_column_store import PatchColumnStore
from sals_ros.runtime.backend import Backend
from sals_ros.segmentation.few_shot.examples import build_examples
from sals_ros.segmentation.few_shot.label_propagation import LabelPropagator
from sals_ros.segmentation.few_shot.patch_backbone import PatchBackbone
from sals_ros.segmentation.few_shot.patch_column import COLUMN_SIGNATURE, PatchColumn, cluster_images, fit_column
from sals_ros.segmentation.few_shot.readout import Readout
from sals_ros.segmentation.few_shot.refinement import compute_confidence, refine_labels

logger = logging.getLogger(__name__)
MAX_CLASS_ID = 65535
MIN_LOGGED_LESSON_COUNT = 20
get_shared_backbone = cache(PatchBackbone)
# BLAS's idle threads would spin on the cores that the network needs, and the matrices here are small.
use_one_blas_thread = ThreadpoolController().wrap(limits=1, user_api="blas")


class EmbeddedImage(NamedTuple):
    image: np.ndarray  # at the backbone's input size
    shape: Shape  # of the source
    descriptors: np.ndarray | None  # None if there was no class


class Segmenter:
    """Every call first loads the changes that any process has made to the store. Use an instance from one thread."""

    def __init__(self, settings: SegmentationSettings) -> None:
        self.store = ClassStore(settings.store_path)
        self.backbone = get_shared_backbone(settings.backbone, settings.segmentation_patches, Backend.select(settings))
        self.revision = -1
        self.names: dict[int, str] = {}  # by class id
        self.readout: Readout | None = None  # None without classes
        self.last_input: EmbeddedImage | None = None  # of `process`
        self.last_output: Segmentation | None = None
        self._strictness = settings.segmentation_strictness
        self._reference = cluster_images(self.backbone.reference_descriptors)
        self._column_store = PatchColumnStore(self.store.database, f"{self.backbone.signature}/{COLUMN_SIGNATURE}")
        self._columns: dict[int, PatchColumn] = {}  # by lesson id
        self._rejection_columns: dict[int, PatchColumn] = {}  # by rejection id
        self._class_ids: tuple[dict[int, int], ...] = ({}, {})  # by lesson id, and by rejection id
        self._propagator = LabelPropagator()
        self.refresh()

    def segment(self, image: np.ndarray) -> Segmentation:
        """Label an HxWx3 RGB `image` on its own."""
        self.refresh()
        return self._label_image(self._embed_image(image))

    def process(self, frame: Frame) -> Segmentation:
        """Label the next `frame` of a stream. Near ties follow the previous frames, so that labels do not flicker."""
        self.refresh()
        self.last_input = self._embed_image(frame.image)
        self.last_output = self._label_image(self.last_input, frame.stamp)
        return self.last_output

    def relabel_last_frame(self) -> Segmentation:
        """Label the last frame of `process` with the current classes, without embedding it again."""
        assert self.last_input
        if self.last_input.descriptors is None:
            self.last_input = self._embed_image(self.last_input.image)._replace(shape=self.last_input.shape)
        return self._label_image(self.last_input)

    def refresh(self) -> None:
        """Load the store's current revision."""
        while (revision := self.store.get_revision()) != self.revision:
            try:
                self._load_lessons()
            except SalsError:
                if self.store.get_revision() == revision:  # otherwise another process removed a lesson meanwhile
                    raise
                continue
            self.revision = revision

    @use_one_blas_thread
    def _load_lessons(self) -> None:
        lessons = self.store.get_lessons()
        class_ids = {lesson_id: known.id for lesson_id, known in lessons.items()}
        if (highest_id := max(class_ids.values(), default=0)) > MAX_CLASS_ID:
            raise SalsError(f"class id {highest_id} exceeds {MAX_CLASS_ID}; export the classes to a new store")
        rejections = self.store.get_rejections()
        if (class_ids, rejections) != self._class_ids:
            if (new_count := len(lessons.keys() - self._columns.keys())) >= MIN_LOGGED_LESSON_COUNT:
                logger.info("Loading %d lessons for the dense labels", new_count)
            self._columns = {key: self._columns.get(key) or self._load_column(key) for key in lessons}
            self._rejection_columns = {
                key: self._rejection_columns.get(key) or self._fit_column(self.store.get_rejection(key))
                for key in rejections
            }
            positive = [(class_ids[key], column) for key, column in self._columns.items()]
            negative = [(rejections[key], column) for key, column in self._rejection_columns.items()]
            self.readout = Readout(positive, negative, self._reference, self._strictness) if positive else None
            self._class_ids = (class_ids, rejections)
            self._propagator = LabelPropagator()
        self.names = dict(sorted(lessons.values()))

    def _load_column(self, lesson_id: int) -> PatchColumn:
        if weights := self._column_store.read_weights(lesson_id):
            return PatchColumn(**weights)
        column = self._fit_column(self.store.get_lesson(lesson_id).views)
        self._column_store.try_write_weights(lesson_id, column._asdict())
        return column

    def _fit_column(self, views: Sequence[StoredView]) -> PatchColumn:
        return fit_column(build_examples(self.backbone, views))

    def _embed_image(self, image: np.ndarray) -> EmbeddedImage:
        resized = self.backbone.resize_image(check_image(image))
        return EmbeddedImage(resized, get_shape(image), self.backbone.embed(resized) if self.readout else None)

    @use_one_blas_thread
    def _label_image(self, embedded: EmbeddedImage, stamp: int | None = None) -> Segmentation:
        if self.readout is None or embedded.descriptors is None:
            class_ids = np.zeros(get_shape(embedded.image), np.uint16)
            return Segmentation(class_ids, embedded.shape, self.revision, {}, np.full((1, 1), 255, np.uint8))
        scores = self.readout.compute_scores(embedded.descriptors)
        previous_labels = None if stamp is None else self._propagator.propagate_labels(stamp, embedded.image)
        labels = refine_labels(scores, embedded.image, previous_labels)
        if stamp is not None:
            self._propagator.record_labels(stamp, embedded.image, labels)
        class_ids = self.readout.output_ids.take(labels)
        return Segmentation(class_ids, embedded.shape, self.revision, self.names, compute_confidence(scores))
