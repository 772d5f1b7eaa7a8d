"""Tracking a prompted mask through the following frames."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from sals_ros.core.frame import Frame
from sals_ros.core.mask import Mask
from sals_ros.core.prompt import Prompt
from sals_ros.core.settings import Settings
from sals_ros.pipeline import extract_track_crops
from sals_ros.recognition.learner import Learner
from sals_ros.recognition.track_classifier import TrackClassifier
from sals_ros.recognition.views import View
from sals_ros.tracking.factory import build_session


class TrackedMask(NamedTuple):
    frame_index: int
    stamp: int
    mask: Mask


def propagate_mask(
    settings: Settings,
    learner: Learner,
    frames: Iterable[tuple[int, Frame]],
    first_mask: Mask,
    is_duplicate: Callable[[int, Mask], bool],
) -> tuple[list[TrackedMask], list[View]]:
    """Return the masks and views of one tracklet, starting with exactly `first_mask` in the first of `frames`.

    The tracklet ends where the track is lost, its appearance changes, or `is_duplicate(frame_index, mask)` holds.
    """
    session = build_session(settings.model_copy(update={"mode": "prompt"}))
    classifier = TrackClassifier(learner, max_embeddings=None)
    tracked_masks: list[TrackedMask] = []
    track_id = 0
    segment = None
    confirmed_count = 0  # of the masks up to the last matching view
    for index, frame in frames:
        mask = session.step(frame).get(track_id)
        if not tracked_masks:
            mask = first_mask
            track_id = session.prompt(Prompt(mask=mask))
        elif mask is None or is_duplicate(index, mask):
            break
        update = classifier.update_tracks(frame.stamp, extract_track_crops(frame, {track_id: mask}))[track_id]
        segment = segment or update.segment
        if update.segment is not segment:
            del tracked_masks[confirmed_count:]
            break
        tracked_masks.append(TrackedMask(index, frame.stamp, mask))
        if update.has_new_view:
            confirmed_count = len(tracked_masks)
    return tracked_masks, segment.views if segment else []
