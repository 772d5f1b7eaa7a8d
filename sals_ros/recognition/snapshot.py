"""The classifier at one revision of the class store."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sals_ros.recognition.classifiers.column import Pnn, RejectedFeatures
from sals_ros.recognition.features import compute_descriptors
from sals_ros.recognition.storage.class_store import KnownClass
from sals_ros.recognition.views import DUPLICATE_VIEW_COSINE, View, stack_form_features


class Prediction(NamedTuple):
    known_class: KnownClass | None  # None if unknown
    score: float  # higher is more similar to a known class; with the default column, 0 or more is known

    @property
    def label(self) -> str | None:
        return self.known_class.name if self.known_class else None


class Rejection(NamedTuple):
    class_id: int
    features: np.ndarray  # NxF, of the views that do not show the class


@dataclass(frozen=True, eq=False)
class ClassifierSnapshot:
    """A snapshot is immutable, so frames can use it during a lesson."""

    pnn: Pnn
    revision: int = -1
    lessons: dict[int, KnownClass] = field(default_factory=dict)  # by lesson id
    column_classes: tuple[KnownClass, ...] = ()  # by column index
    rejections: dict[int, Rejection] = field(default_factory=dict)  # by rejection id

    def predict(self, features: np.ndarray) -> Prediction:
        """Classify a feature vector, or the `form_features` of a view."""
        column_index, score = self.pnn.vote(features, self._rejected_features)
        return Prediction(None if column_index is None else self.column_classes[column_index], score)

    def is_recognized(self, view: View) -> bool:
        """Return whether a lesson from `view.min_lesson_id` on wins the vote on `view`."""
        column_index, _ = self.pnn.vote(view.form_features, self._rejected_features)
        return column_index is not None and list(self.lessons)[column_index] >= view.min_lesson_id

    def find_contradicted_rejections(
        self, class_id: int, views: Iterable[View], rejection_ids: Collection[int]
    ) -> list[int]:
        """Return the ids of the class's rejections that are in `rejection_ids` or hold a copy of one of `views`."""
        descriptors = compute_descriptors(stack_form_features(views))
        return [
            rejection_id
            for rejection_id, rejection in self.rejections.items()
            if rejection.class_id == class_id
            and (
                rejection_id in rejection_ids
                or (compute_descriptors(rejection.features) @ descriptors.T).max() >= DUPLICATE_VIEW_COSINE
            )
        ]

    @cached_property
    def _rejected_features(self) -> RejectedFeatures:
        groups: dict[int, list[np.ndarray]] = {}
        for class_id, features in self.rejections.values():
            groups.setdefault(class_id, []).append(features)
        features_by_class = {class_id: np.vstack(group) for class_id, group in groups.items()}
        return {
            index: features_by_class[known.id]
            for index, known in enumerate(self.column_classes)
            if known.id in features_by_class
        }
