"""Classification of crops and learning of classes, backed by the class store."""

import logging
import threading
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

import numpy as np

from sals_ros.core.class_names import normalize_name
from sals_ros.core.crop import extract_crop
from sals_ros.core.errors import SalsError
from sals_ros.core.frame import check_image, format_size, get_shape
from sals_ros.core.mask import Mask
from sals_ros.core.progress import Progress, no_progress
from sals_ros.core.settings import RecognitionSettings
from sals_ros.recognition.classifiers.column import Column, Pnn
from sals_ros.recognition.crop_codec import decode_crop
from sals_ros.recognition.learner import Learner
from sals_ros.recognition.snapshot import ClassifierSnapshot, Prediction, Rejection
from sals_ros.recognition.storage.class_store import ClassStore, KnownClass, Lesson, StoredView
from sals_ros.recognition.storage.rejection_feature_store import RejectionFeatureStore
from sals_ros.recognition.views import View, decode_region, stack_form_features

logger = logging.getLogger(__name__)
MAX_LESSON_VIEWS = 1000
MAX_REJECTION_VIEWS = 20
MAX_SUMMARY_NAMES = 8


class Recogniser:
    """Threads may share an instance. Processes may share its store; `refresh` loads their changes."""

    def __init__(self, settings: RecognitionSettings) -> None:
        self.settings = settings
        self.store = ClassStore(settings.store_path)
        self.learner = Learner(settings)
        self.snapshot = ClassifierSnapshot(self.learner.empty_pnn)
        self._rejection_features = RejectionFeatureStore(self.store.database, self.learner.backbone.signature)
        self._loaded_columns: dict[int, tuple[str, Column]] = {}  # signature and column, by lesson id
        self._training_lock = threading.RLock()
        self.refresh()

    def classify(self, picture: np.ndarray) -> Prediction:
        """Classify an HxWx3 RGB image of a single object."""
        return self.snapshot.predict(self.learner.backbone.embed(extract_crop(check_image(picture))))

    def teach(
        self,
        name: str,
        pictures: Sequence[np.ndarray],
        recordings: Sequence[int] | None = None,
        progress: Progress = no_progress,
    ) -> KnownClass:
        """Create or extend the class `name`. `recordings` gives the same id to images that were captured together."""
        name = normalize_name(name)
        check_view_count(len(pictures))
        if recordings is not None and len(recordings) != len(pictures):
            raise SalsError(f"recordings has {len(recordings)} ids for {len(pictures)} images")
        crops = [extract_crop(check_image(image)) for image in pictures]
        self.learn(name, self.learner.embed_crops(progress(crops, "Embedding"), recordings))
        return self.store.require_class(name)

    def teach_regions(self, name: str, regions: Sequence[tuple[np.ndarray, Mask]], gait: str = "") -> KnownClass:
        """Create or extend the class `name` from `regions`, each an HxWx3 RGB image and a mask of its size."""
        name = normalize_name(name)
        check_view_count(len(regions))
        self.learn(name, self.embed_regions(regions), gait)
        return self.store.require_class(name)

    def reject(self, name: str, pictures: Sequence[np.ndarray]) -> KnownClass:
        """Record that the HxWx3 RGB `pictures` do not show the class `name`, which stops accepting such images."""
        known = self._check_rejection(name, len(pictures))
        self.add_rejection(known, self.learner.embed_crops([extract_crop(check_image(image)) for image in pictures]))
        return known

    def reject_regions(self, name: str, regions: Sequence[tuple[np.ndarray, Mask]]) -> KnownClass:
        """Like `reject`, for `regions` as in `teach_regions`."""
        known = self._check_rejection(name, len(regions))
        self.add_rejection(known, self.embed_regions(regions))
        return known

    def add_rejection(self, known: KnownClass, views: Sequence[View]) -> int:
        """Commit a rejection of `views` to disk, as one undo step, and return its id."""
        stored_views = [self.learner.encode_view(view) for view in views]
        with self._training_lock:
            rejection_id = self.store.add_rejection(known, stored_views)
            self._rejection_features.try_write_features(rejection_id, stack_form_features(views))
            self.refresh()
        return rejection_id

    def learn(self, name: str, views: Sequence[View], gait: str = "", rejection_ids: Collection[int] = ()) -> int:
        """Train a column on `views`, commit the lesson to disk and return its id."""
        return self.learn_classes({normalize_name(name): views}, gait, rejection_ids)[0]

    def learn_classes(
        self, views_by_name: Mapping[str, Sequence[View]], gait: str = "", rejection_ids: Collection[int] = ()
    ) -> list[int]:
        """Learn a lesson for each class, as one transaction and one undo step. Return the lessons' ids.

        A lesson retracts those rejections of its class that hold one of its views or are in `rejection_ids`.
        """
        names = list(views_by_name)
        summary = f"learned '{names[0]}'" if len(names) == 1 else f"learned {format_class_list(names)}"
        with self._training_lock:
            self.refresh()
            lessons = []
            retracted_ids = []
            for name, views in views_by_name.items():
                lesson = Lesson(name, self.learner.encode_stored_views(views), gait=gait)
                lessons.append((lesson, self.learner.train_column(self.snapshot.pnn, views)))
                if known := self.store.find_class(name):
                    retracted_ids += self.snapshot.find_contradicted_rejections(known.id, views, rejection_ids)
            return self._commit_lessons(summary, lessons, retracted_ids=retracted_ids)

    def import_lessons(self, lessons: Sequence[Lesson], progress: Progress = no_progress) -> str:
        """Add the `lessons` that are not stored yet, extending classes of the same name. Return a summary."""
        new_lessons, stored_lessons = self.store.plan_import(lessons)
        imported = list(new_lessons)
        for lesson in [*new_lessons, *stored_lessons]:  # a gait conflict is raised before any training
            known = self.store.find_class(lesson.name)
            if known and (self.store.get_merge_changes(known, lesson) or self._has_new_rejection(known, lesson)):
                imported.append(lesson)
        if not imported:
            return "nothing new in the archive"
        summary = f"imported {format_class_list(sorted({lesson.name for lesson in imported}))}"
        for lesson in imported:
            for views in (lesson.views, *lesson.rejections):
                check_stored_views(views)
        feature_length = self.learner.backbone.read_feature_length()
        with self._training_lock:
            pnn = self.snapshot.pnn
            trained_lessons = []
            for lesson in progress(new_lessons, "Learning"):
                column = lesson.columns.get(self.learner.get_signature(pnn))
                if column is None or not pnn.is_compatible(column, feature_length):
                    column = self._train_column(pnn, lesson)
                trained_lessons.append((lesson, column))
            self._commit_lessons(summary, trained_lessons, imported)
        return summary

    def refresh(self) -> None:
        """Update `snapshot` to the store's current revision."""
        with self._training_lock:
            if (revision := self.store.get_revision()) == self.snapshot.revision:
                return
            lessons = self.store.get_lessons()
            pnn = self.snapshot.pnn
            loaded_ids = list(self.snapshot.lessons)
            if loaded_ids != list(lessons)[: len(loaded_ids)]:
                loaded_ids = []
                pnn = self.learner.empty_pnn
            columns: list[Column] = []
            for lesson_id in list(lessons)[len(loaded_ids) :]:
                columns.append(self._load_column(pnn, lesson_id))
                if self.settings.lateral:  # the next column depends on this one
                    pnn = pnn.append_columns(columns)
                    columns = []
            if columns:
                pnn = pnn.append_columns(columns)
            self._loaded_columns = {key: value for key, value in self._loaded_columns.items() if key in lessons}
            rejections = {
                rejection_id: Rejection(class_id, self._load_rejected_features(rejection_id))
                for rejection_id, class_id in self.store.get_rejections().items()
            }
            self.snapshot = ClassifierSnapshot(pnn, revision, lessons, tuple(lessons.values()), rejections)

    def try_refresh(self) -> None:
        """Call `refresh`, unless another thread is training. That thread refreshes when it commits."""
        if self._training_lock.acquire(blocking=False):
            try:
                self.refresh()
            finally:
                self._training_lock.release()

    def embed_regions(self, regions: Sequence[tuple[np.ndarray, Mask]]) -> list[View]:
        for image, mask in regions:
            check_region(image, mask)
        return [self.learner.embed_region(image, mask, index) for index, (image, mask) in enumerate(regions)]

    def _check_rejection(self, name: str, image_count: int) -> KnownClass:
        if not 0 < image_count <= MAX_REJECTION_VIEWS:
            raise SalsError(f"a rejection takes 1 to {MAX_REJECTION_VIEWS} images, not {image_count}")
        return self.store.require_class(name)

    def _has_new_rejection(self, known: KnownClass, lesson: Lesson) -> bool:
        return not all(self.store.find_rejection(known, views) for views in lesson.rejections)

    def _commit_lessons(
        self,
        summary: str,
        lessons: Sequence[tuple[Lesson, Column]],
        imported: Sequence[Lesson] = (),
        retracted_ids: Sequence[int] = (),
    ) -> list[int]:
        signature = self.learner.get_signature(self.snapshot.pnn)
        max_views = self.settings.max_views
        lesson_ids = self.store.add_lessons(summary, lessons, signature, max_views, imported, retracted_ids)
        self.refresh()
        return lesson_ids

    def _load_rejected_features(self, rejection_id: int) -> np.ndarray:
        if rejection := self.snapshot.rejections.get(rejection_id):
            return rejection.features
        if (features := self._rejection_features.read_features(rejection_id)) is None:
            features = stack_form_features(map(self.learner.embed_stored_view, self.store.get_rejection(rejection_id)))
            self._rejection_features.try_write_features(rejection_id, features)
        return features

    def _load_column(self, pnn: Pnn, lesson_id: int) -> Column:
        signature = self.learner.get_signature(pnn)
        if (loaded := self._loaded_columns.get(lesson_id)) and loaded[0] == signature:
            return loaded[1]
        if (column := self.store.get_columns(lesson_id).get(signature)) is None:
            lesson = self.store.get_lesson(lesson_id)
            logger.info("Retraining '%s' from its crops for this backbone and column type", lesson.name)
            column = self._train_column(pnn, lesson)
            with suppress(SalsError):  # a read-only store works, but retrains at every start
                self.store.save_column(lesson_id, signature, column)
        self._loaded_columns[lesson_id] = (signature, column)
        return column

    def _train_column(self, pnn: Pnn, lesson: Lesson) -> Column:
        return self.learner.train_column(pnn, [self.learner.embed_stored_view(view) for view in lesson.views])


def check_stored_views(views: Sequence[StoredView]) -> None:
    """Decode `views`: a corrupt image must not enter the store, where another backbone would need it."""
    for view in views:
        decode_crop(view.crop)
        if view.region:
            decode_region(view.region)


def check_view_count(count: int) -> None:
    if not 0 < count <= MAX_LESSON_VIEWS:
        raise SalsError(f"a lesson takes 1 to {MAX_LESSON_VIEWS} images, not {count}")


def check_region(image: np.ndarray, mask: Mask) -> None:
    if not isinstance(mask, Mask):
        actual = "None, as from an empty array" if mask is None else type(mask).__name__
        raise SalsError(f"the mask of a region must be a Mask from Mask.from_array, not {actual}")
    if mask.shape != get_shape(check_image(image)):
        raise SalsError(f"the mask is {format_size(mask.shape)}, but its image is {format_size(image.shape)}")


def format_class_list(names: Sequence[str]) -> str:
    noun = "class" if len(names) == 1 else "classes"
    ellipsis = ", ..." if len(names) > MAX_SUMMARY_NAMES else ""
    return f"{len(names)} {noun}: {', '.join(names[:MAX_SUMMARY_NAMES])}{ellipsis}"
