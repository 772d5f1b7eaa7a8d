"""The track classification stage: it schedules embeddings and votes on each track's class, all in memory."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from sals_ros.core.errors import SalsError
from sals_ros.core.region import Region
from sals_ros.recognition.learner import Learner
from sals_ros.recognition.snapshot import ClassifierSnapshot, Prediction
from sals_ros.recognition.track_evidence import OperatorLabel, TrackEvidence, TrackSegment
from sals_ros.recognition.unknown_queue import UnknownQueue
from sals_ros.recognition.views import View, filter_similar_views, select_lesson_views

MAX_ENDED_TRACKS = 16  # retained so that an operator can still label them
MAX_EMBEDDINGS_PER_FRAME = 3
FIRST_VIEW_TIMEOUT_SECONDS = 10.0
FRAME_TIMEOUT_SECONDS = 2.0  # for the embeddings of a frame whose masks were published already
RegionGetter = Callable[[int], Region | None]  # by track id


class TrackUpdate(NamedTuple):
    segment: TrackSegment  # the track's current one
    has_new_view: bool  # this frame added a view to `segment`


class TrackPrediction(NamedTuple):
    prediction: Prediction
    unknown_id: int  # 0 unless the track is pending in the unknown queue


class TrackClassifier:
    """One thread may process frames while others read predictions and set labels."""

    def __init__(
        self,
        learner: Learner,
        get_snapshot: Callable[[], ClassifierSnapshot] | None = None,
        *,
        queue: UnknownQueue | None = None,
        max_embeddings: int | None = MAX_EMBEDDINGS_PER_FRAME,
        is_live: bool = False,
    ) -> None:
        """Create the stage. Without `get_snapshot`, every track is unknown.

        `max_embeddings` is the limit per frame, or None. Overdue tracks are exempt from it, and so are new tracks
        unless `is_live` is set.
        """
        empty_snapshot = ClassifierSnapshot(learner.empty_pnn)
        self._learner = learner
        self._get_snapshot = get_snapshot or (lambda: empty_snapshot)
        self._queue = queue
        self._max_embeddings = max_embeddings
        self._is_live = is_live
        self._tracks: OrderedDict[int, TrackEvidence] = OrderedDict()
        self._processed_stamp = 0
        self._condition = threading.Condition()

    def update_tracks(
        self, stamp: int, crops: Mapping[int, np.ndarray], get_region: RegionGetter = lambda _: None
    ) -> dict[int, TrackUpdate]:
        """Process the `crops` of one frame's visible tracks, by track id. The result omits tracks with no view yet.

        `get_region` is called only for the tracks that are embedded.
        """
        updated_ids = set()
        for track_id, evidence in self._schedule_tracks(stamp, crops):
            # Outside the lock, so that labeling does not block.
            view = self._learner.embed_track_crop(crops[track_id], stamp, get_region(track_id))
            with self._condition:
                if evidence.add_view(view):
                    updated_ids.add(track_id)
                    self._classify_segment(evidence.segments[-1], view)
                self._condition.notify_all()
        with self._condition:
            segments = self._get_current_segments(crops)
            self._processed_stamp = stamp
            self._condition.notify_all()
        return {track_id: TrackUpdate(segment, track_id in updated_ids) for track_id, segment in segments.items()}

    def classify_tracks(
        self, stamp: int, crops: Mapping[int, np.ndarray], get_region: RegionGetter = lambda _: None
    ) -> dict[int, TrackPrediction]:
        """Call `update_tracks` and return the predictions for its tracks."""
        return self.get_predictions(self.update_tracks(stamp, crops, get_region))

    def get_predictions(self, track_ids: Iterable[int]) -> dict[int, TrackPrediction]:
        """Return the predictions of the current snapshot for the existing views of `track_ids`."""
        with self._condition:
            segments = self._get_current_segments(track_ids)
            return {track_id: self._get_prediction(segment) for track_id, segment in segments.items()}

    def select_views(self, track_id: int, stamp: int | None) -> tuple[TrackSegment, list[View]]:
        """Return the track's segment at `stamp` (None: the newest) and its views for a lesson, the nearest first."""
        with self._condition:
            if self._is_live:
                self._condition.wait_for(lambda: not self._is_first_view_pending(track_id), FIRST_VIEW_TIMEOUT_SECONDS)
                self._condition.wait_for(lambda: self._processed_stamp >= (stamp or 0), FRAME_TIMEOUT_SECONDS)
            evidence = self._tracks.get(track_id)
            if not (evidence and evidence.segments):
                raise SalsError(
                    f"track {track_id} has not been seen recently; label a track from /sals/objects, or an unknown"
                )
            if (segment := evidence.get_segment_at(stamp)) is None:
                raise SalsError(
                    f"stamp={stamp} precedes the retained segments of track {track_id}; label the unknown instead"
                )
            return segment, select_lesson_views(segment.get_view_at(stamp), segment.views)

    def find_segments(self, unknown_id: int) -> list[TrackSegment]:
        """Return the segments that belong to the queue entry `unknown_id`."""
        with self._condition:
            segments = (segment for evidence in self._tracks.values() for segment in evidence.segments)
            return [segment for segment in segments if segment.unknown_id == unknown_id]

    def find_matching_segments(self, track_id: int, view: View) -> list[TrackSegment]:
        """Return the track's segments that hold a close match of `view`, the newest first."""
        with self._condition:
            segments = self._tracks[track_id].segments if track_id in self._tracks else ()
            return [segment for segment in reversed(segments) if filter_similar_views(segment.views, view)]

    def set_operator_label(self, segments: Iterable[TrackSegment], label: OperatorLabel) -> None:
        with self._condition:
            for segment in segments:
                segment.operator_label = label
                segment.revision = -1  # invalidates the prediction

    def add_rejection(self, segment: TrackSegment, rejection_id: int) -> None:
        with self._condition:
            segment.rejection_ids |= {rejection_id}
            segment.revision = -1

    def _is_first_view_pending(self, track_id: int) -> bool:
        """Track ids only increase, so a higher one may come from a prompt whose frame has not arrived yet."""
        if evidence := self._tracks.get(track_id):
            return not evidence.segments
        return track_id > max(self._tracks, default=0)

    def _get_current_segments(self, track_ids: Iterable[int]) -> dict[int, TrackSegment]:
        return {
            track_id: evidence.segments[-1]
            for track_id in track_ids
            if (evidence := self._tracks.get(track_id)) and evidence.segments
        }

    def _schedule_tracks(self, stamp: int, crops: Mapping[int, np.ndarray]) -> list[tuple[int, TrackEvidence]]:
        """Return the tracks to embed in this frame, the most urgent first."""
        with self._condition:
            for track_id in crops:
                self._tracks.setdefault(track_id, TrackEvidence())
                self._tracks.move_to_end(track_id)
            while len(self._tracks) > len(crops) + MAX_ENDED_TRACKS:
                self._tracks.popitem(last=False)
            urgencies = {
                track_id: self._tracks[track_id].compute_priority(stamp, crop) for track_id, crop in crops.items()
            }
            scheduled = []
            for rank, track_id in enumerate(sorted(crops, key=lambda track_id: -urgencies[track_id])):
                evidence = self._tracks[track_id]
                if self._max_embeddings is None or rank < self._max_embeddings:
                    is_due = urgencies[track_id] >= 1
                elif evidence.segments:
                    is_due = evidence.is_overdue(stamp, crops[track_id])
                else:
                    is_due = not self._is_live
                if is_due:
                    scheduled.append((track_id, evidence))
            return scheduled

    def _classify_segment(self, segment: TrackSegment, new_view: View) -> None:
        segment.update_prediction(self._get_snapshot())
        if self._queue and segment.prediction.known_class is None:
            segment.unknown_id = self._queue.add_view(new_view, segment.unknown_id)

    def _get_prediction(self, segment: TrackSegment) -> TrackPrediction:
        snapshot = self._get_snapshot()
        if segment.revision != snapshot.revision:
            segment.update_prediction(snapshot)
        is_pending = (
            segment.prediction.known_class is None and self._queue and self._queue.is_pending(segment.unknown_id)
        )
        return TrackPrediction(segment.prediction, segment.unknown_id if is_pending else 0)
