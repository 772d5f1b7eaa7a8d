"""The labeling service, which turns an operator's answer about a track, an unknown or a region into a lesson."""

import numpy as np

from sals_ros.core.class_names import normalize_name
from sals_ros.core.errors import SalsError
from sals_ros.core.mask import Mask
from sals_ros.recognition.recogniser import Recogniser
from sals_ros.recognition.storage.class_store import KnownClass
from sals_ros.recognition.track_classifier import TrackClassifier
from sals_ros.recognition.track_evidence import OperatorLabel, TrackSegment
from sals_ros.recognition.unknown_queue import UnknownQueue
from sals_ros.recognition.views import View


class LabelingService:
    """Any thread may call this while `classifier` processes frames."""

    def __init__(self, recogniser: Recogniser, classifier: TrackClassifier, queue: UnknownQueue | None = None) -> None:
        self._recogniser = recogniser
        self._classifier = classifier
        self._queue = queue

    def label_track(self, name: str, track_id: int, stamp: int | None = None, gait: str = "") -> KnownClass:
        """Teach the class `name` from the track's segment at `stamp`, or from the newest segment for None."""
        name = normalize_name(name)
        segment, views = self._classifier.select_views(track_id, stamp)
        return self._teach_views(name, views, segment.unknown_id, [segment], gait)

    def label_unknown(self, name: str, unknown_id: int, gait: str = "") -> KnownClass:
        """Teach the class `name` from the queue entry `unknown_id`."""
        if self._queue is None:
            raise SalsError(f"cannot label unknown_id={unknown_id} without an unknown queue; label a track instead")
        name = normalize_name(name)
        views = self._queue.select_views(unknown_id)
        return self._teach_views(name, views, unknown_id, self._classifier.find_segments(unknown_id), gait)

    def label_region(self, name: str, image: np.ndarray, mask: Mask, track_id: int = 0, gait: str = "") -> KnownClass:
        """Teach the class `name` from exactly `mask` of the RGB `image`. `track_id` shows the name if it matches."""
        name = normalize_name(name)
        views = self._recogniser.embed_regions([(image, mask)])
        segments = self._classifier.find_matching_segments(track_id, views[0])
        return self._teach_views(name, views, segments[0].unknown_id if segments else 0, segments, gait)

    def reject_region(self, name: str, image: np.ndarray, mask: Mask, track_id: int = 0) -> KnownClass:
        """Record that `mask` of the RGB `image` is not the class `name`. `track_id` loses the name if it matches."""
        known = self._recogniser.store.require_class(name)
        views = self._recogniser.embed_regions([(image, mask)])
        rejection_id = self._recogniser.add_rejection(known, views)
        for segment in self._classifier.find_matching_segments(track_id, views[0]):
            self._classifier.add_rejection(segment, rejection_id)
        return known

    def reject_track(self, name: str, track_id: int, stamp: int | None = None) -> KnownClass:
        """Record that the track's segment at `stamp`, or the newest segment for None, is not the class `name`."""
        known = self._recogniser.store.require_class(name)
        segment, views = self._classifier.select_views(track_id, stamp)
        self._classifier.add_rejection(segment, self._recogniser.add_rejection(known, views[:1]))
        return known

    def _teach_views(
        self, name: str, views: list[View], unknown_id: int, segments: list[TrackSegment], gait: str
    ) -> KnownClass:
        """Learn `views`, the first of which the operator saw, and link the lesson to `segments` and `unknown_id`."""
        rejection_ids = {rejection_id for segment in segments for rejection_id in segment.rejection_ids}
        lesson_id = self._recogniser.learn(name, views, gait, rejection_ids)
        self._classifier.set_operator_label(segments, OperatorLabel(lesson_id, views[0]))
        if self._queue:
            self._queue.set_lesson(unknown_id, lesson_id)
            self._queue.try_flush()
        return self._recogniser.snapshot.lessons[lesson_id]
