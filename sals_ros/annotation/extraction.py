"""One pass over a recording, which stores each tracklet's masks and views. It needs no labels."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from sals_ros.annotation.storage.database import AnnotationDatabase
from sals_ros.core.frame import Frame
from sals_ros.core.objects import SeenObject, State
from sals_ros.core.settings import Settings
from sals_ros.io.recording import Recording
from sals_ros.pipeline import extract_track_crops
from sals_ros.recognition.learner import Learner
from sals_ros.recognition.track_classifier import TrackClassifier, TrackUpdate
from sals_ros.recognition.track_evidence import TrackSegment
from sals_ros.tracking.factory import build_session
from sals_ros.tracking.gazed_object import find_gazed_object
from sals_ros.tracking.session import TrackingSession

COMMIT_INTERVAL_FRAMES = 30


@dataclass
class OpenTracklet:
    id: int
    segment: TrackSegment
    last_view_index: int  # the last frame whose view matched `segment`


class TrackletExtractor:
    def __init__(
        self, database: AnnotationDatabase, settings: Settings, session: TrackingSession | None = None
    ) -> None:
        self._database = database
        self._settings = settings
        self._session = session or build_session(settings, itertools.count(1 + database.get_max_track_id()))
        learner = Learner(settings)
        database.bind_learner(learner)
        self._classifier = TrackClassifier(learner, max_embeddings=None)
        self._open_tracklets: dict[int, OpenTracklet] = {}  # by track id
        self._unsaved_segments: dict[int, TrackSegment] = {}  # by tracklet id

    def extract_tracklets(self, recording: Recording) -> Iterator[int]:
        """Yield each frame index. After an interruption, resume from the last commit with new tracks."""
        for index, frame in recording.read_frames(self._database.get_next_frame_index()):
            self._process_frame(index, frame)
            if (index + 1) % COMMIT_INTERVAL_FRAMES == 0:
                self._commit(index + 1, is_complete=False)
            yield index
        self._commit(recording.frame_count, is_complete=True)

    def _process_frame(self, index: int, frame: Frame) -> None:
        masks = self._session.step(frame)
        updates = self._classifier.update_tracks(frame.stamp, extract_track_crops(frame, masks))
        self._open_tracklets = {key: tracklet for key, tracklet in self._open_tracklets.items() if key in masks}
        objects = [SeenObject(track_id, State.PENDING, mask) for track_id, mask in masks.items()]
        gazed_object, _ = find_gazed_object(objects, index, frame, self._settings)
        for seen in objects:
            if seen.mask:
                tracklet_id = self._update_tracklet(seen.track_id, updates[seen.track_id], index)
                is_gazed = seen is gazed_object
                self._database.add_detection(index, frame.stamp, seen.track_id, tracklet_id, is_gazed, seen.mask)

    def _update_tracklet(self, track_id: int, update: TrackUpdate, index: int) -> int:
        """Return the id of the track's current tracklet."""
        tracklet = self._open_tracklets.get(track_id)
        if tracklet is None or tracklet.segment is not update.segment:
            if tracklet:  # the change happened at an unknown frame after the last matching view
                self._database.truncate_tracklet(tracklet.id, tracklet.last_view_index)
            tracklet = OpenTracklet(self._database.create_tracklet(), update.segment, index)
            self._open_tracklets[track_id] = tracklet
        if update.has_new_view:
            tracklet.last_view_index = index
            self._unsaved_segments[tracklet.id] = update.segment
        return tracklet.id

    def _commit(self, next_frame_index: int, is_complete: bool) -> None:
        while self._unsaved_segments:
            tracklet_id, segment = self._unsaved_segments.popitem()
            self._database.save_views(tracklet_id, segment.views)
        self._database.commit_progress(next_frame_index, is_complete)
