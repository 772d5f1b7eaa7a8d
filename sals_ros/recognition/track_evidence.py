"""The views of one track, split into segments at changes of appearance."""

from collections import Counter, deque
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

from sals_ros.core.frame import resize_image
from sals_ros.core.stamps import StampMonitor
from sals_ros.recognition.features import compute_descriptors, get_same_object_threshold
from sals_ros.recognition.snapshot import ClassifierSnapshot, Prediction
from sals_ros.recognition.views import View, compute_similarities, filter_similar_views, stack_features

MAX_SEGMENT_VIEWS = 16
MAX_SEGMENTS = 6
VOTING_VIEW_COUNT = 5
MIN_CONFIDENT_VIEW_COUNT = 3
UNDECIDED_SCORE = -1e-3  # of an unknown whose views have no score of their own
SEGMENT_MARGIN = 0.04  # added to the same-object threshold for a view to join a segment

# Intervals between two embeddings of a track.
UNCERTAIN_INTERVAL_SECONDS = 0.1
CHANGED_INTERVAL_SECONDS = 0.3
MAX_INTERVAL_SECONDS = 0.85

# Mean absolute differences between 8x8 thumbnails, in grey levels.
DRIFT_THRESHOLD = 2.0
JUMP_THRESHOLD = 15.0

MIN_UNCHANGED_CORRELATION = 0.8  # between two high-pass filtered crops
MAX_SHIFT_PIXELS = 2  # in that comparison


class OperatorLabel(NamedTuple):
    lesson_id: int
    view: View  # that the operator saw


@dataclass
class TrackSegment:
    start_stamp: int
    views: list[View] = field(default_factory=list)  # a diverse subset
    recent_views: deque[View] = field(default_factory=lambda: deque(maxlen=VOTING_VIEW_COUNT))
    prediction: Prediction = field(default_factory=lambda: Prediction(None, -1.0))
    revision: int = -1  # of the snapshot that gave `prediction`
    operator_label: OperatorLabel | None = None
    is_disputed: bool = False  # the newest view disagrees with the majority
    unknown_id: int = 0
    rejection_ids: frozenset[int] = frozenset()  # of the rejections that the operator made on this segment

    def add_view(self, view: View) -> None:
        self.views.append(view)
        self.recent_views.append(view)
        if len(self.views) > MAX_SEGMENT_VIEWS:
            descriptors = compute_descriptors(stack_features(self.views))
            similarities = np.triu(descriptors @ descriptors.T, 1)
            del self.views[int(similarities.max(0).argmax())]  # the later view of the most similar pair

    def matches_view(self, view: View) -> bool:
        """Compare `view` with every view of the segment, since in a gradual change each resembles its predecessor."""
        threshold = get_same_object_threshold(stack_features(self.views)) + SEGMENT_MARGIN
        return bool(compute_similarities(self.views, view).min() >= threshold)

    def get_view_at(self, stamp: int | None) -> View:
        """Return the view nearest to `stamp`, or the newest for None."""
        if stamp is None:
            return self.recent_views[-1]
        return min([*self.views, *self.recent_views], key=lambda view: abs(view.stamp - stamp))

    def update_prediction(self, snapshot: ClassifierSnapshot) -> None:
        """Take a majority vote over the recent views. The operator's label overrides it while the view matches.

        A class that the operator rejected on this segment is never the result.
        """
        rejected_ids = {snapshot.rejections[key].class_id for key in self.rejection_ids & snapshot.rejections.keys()}
        predictions = [snapshot.predict(view.form_features) for view in self.recent_views]
        predictions = [
            Prediction(None, UNDECIDED_SCORE) if known and known.id in rejected_ids else Prediction(known, score)
            for known, score in predictions
        ]
        votes = Counter(prediction.known_class for prediction in predictions)
        known, vote_count = votes.most_common(1)[0]
        if 2 * vote_count <= len(predictions):
            known = self.prediction.known_class if self.prediction.known_class in votes else None
        scores = [prediction.score for prediction in predictions if prediction.known_class == known]
        self.prediction = Prediction(known, float(np.mean(scores)) if scores else UNDECIDED_SCORE)
        self.is_disputed = predictions[-1].known_class != known
        label = self.operator_label
        labeled_class = label and snapshot.lessons.get(label.lesson_id)
        is_valid = labeled_class and labeled_class.id not in rejected_ids
        if label and is_valid and filter_similar_views([self.recent_views[-1]], label.view):
            self.prediction = Prediction(labeled_class, max(predictions[-1].score, 0.0))
        self.revision = snapshot.revision


class TrackEvidence:
    def __init__(self) -> None:
        self.segments: deque[TrackSegment] = deque(maxlen=MAX_SEGMENTS)
        self._mismatch_stamp: int | None = None  # of the last view if it was rejected: blur, or another object
        self._view_stamps: deque[int] = deque([0, 0], maxlen=2)
        self._stamp_monitor = StampMonitor()
        self._thumbnail = np.zeros((8, 8, 3), np.float32)

    def get_age_seconds(self, stamp: int) -> float:
        """Return the time from the last view to `stamp`."""
        return (stamp - self._view_stamps[-1]) / 1e9

    def compute_priority(self, stamp: int, crop: np.ndarray) -> float:
        """Return the age of the last view divided by the embedding interval. At 1 or more, `crop` is due."""
        change = self._measure_change(crop)
        previous_stamp, last_stamp = self._view_stamps
        # After a backward step, a second view tells a restart from an outlier.
        is_out_of_order = stamp <= last_stamp or last_stamp < previous_stamp
        if not self.segments or is_out_of_order or change > JUMP_THRESHOLD:
            return np.inf
        segment = self.segments[-1]
        has_few_views = len(segment.recent_views) < MIN_CONFIDENT_VIEW_COUNT
        if self._mismatch_stamp is not None or segment.is_disputed or has_few_views:
            interval = UNCERTAIN_INTERVAL_SECONDS
        elif change > DRIFT_THRESHOLD:
            interval = CHANGED_INTERVAL_SECONDS
        else:
            interval = MAX_INTERVAL_SECONDS
        return self.get_age_seconds(stamp) / interval

    def is_overdue(self, stamp: int, crop: np.ndarray) -> bool:
        """Return whether `crop` must be embedded despite the per-frame limit. An unchanged crop never is."""
        if self.get_age_seconds(stamp) < MAX_INTERVAL_SECONDS:
            return False
        if self._mismatch_stamp is not None or self._measure_change(crop) > JUMP_THRESHOLD / 2:
            return True
        interior = slice(MAX_SHIFT_PIXELS, -MAX_SHIFT_PIXELS)
        template = apply_high_pass(self.segments[-1].recent_views[-1].crop)[interior, interior]
        correlation = cv2.matchTemplate(apply_high_pass(crop), template, cv2.TM_CCORR_NORMED).max()
        return not correlation >= MIN_UNCHANGED_CORRELATION  # NaN counts as changed

    def add_view(self, view: View) -> bool:
        """Add `view` to the newest segment or start one with it. Return False if it is discarded instead.

        Blur changes the feature but not the thumbnail, so without a jump in the thumbnail a new segment needs two
        consecutive mismatches. The first is discarded, since it may span two objects.
        """
        if self._stamp_monitor.detect_restart(view.stamp):  # stamps no longer identify the old segments
            self.segments.clear()
            self._mismatch_stamp = None
        has_jumped = self._measure_change(view.crop) > JUMP_THRESHOLD
        is_match = bool(self.segments) and self.segments[-1].matches_view(view)
        is_accepted = is_match or has_jumped or not self.segments or self._mismatch_stamp is not None
        if is_accepted:
            if not is_match:
                self.segments.append(TrackSegment(view.stamp if self._mismatch_stamp is None else self._mismatch_stamp))
            self.segments[-1].add_view(view)
        self._mismatch_stamp = None if is_accepted else view.stamp
        self._thumbnail = compute_thumbnail(view.crop)
        self._record_stamp(view.stamp)
        return is_accepted

    def get_segment_at(self, stamp: int | None) -> TrackSegment | None:
        """Return the segment of the frame at `stamp`, or the newest for None. Return None if it was evicted."""
        if stamp is None:
            return self.segments[-1]
        for segment in reversed(self.segments):
            if segment.get_view_at(stamp).stamp == stamp:  # also finds a frame whose stamp is an outlier
                return segment
        for segment in reversed(self.segments):
            if segment.start_stamp <= stamp:
                return segment
        return None if len(self.segments) == MAX_SEGMENTS else self.segments[0]

    def _record_stamp(self, stamp: int) -> None:
        """Record `stamp`. If a segment starts at the last stamp, clamp that start between the adjacent stamps."""
        previous_stamp, last_stamp = self._view_stamps
        for segment in self.segments:
            if segment.start_stamp == last_stamp and previous_stamp <= stamp:
                segment.start_stamp = min(max(last_stamp, previous_stamp), stamp)
        self._view_stamps.append(stamp)

    def _measure_change(self, crop: np.ndarray) -> float:
        return float(np.abs(compute_thumbnail(crop) - self._thumbnail).mean())


def apply_high_pass(crop: np.ndarray) -> np.ndarray:
    """Return a 48x48 greyscale `crop` without its shading, which two plain floors under one light would share."""
    gray = cv2.cvtColor(resize_image(crop, 48, 48)[..., :3], cv2.COLOR_RGB2GRAY).astype(np.float32)
    return gray - cv2.GaussianBlur(gray, (0, 0), 2)


def compute_thumbnail(crop: np.ndarray) -> np.ndarray:
    return resize_image(crop, 8, 8)[..., :3].astype(np.float32)
