"""Gaze mode and automatic mode: which tracks they start and drop. Both run on the networks' thread.

A service may replace the mode during a network pass, so each checks `is_active` before it changes the table.
"""

from collections.abc import Mapping
from concurrent.futures import Executor, Future

from sals_ros.core.frame import Frame, get_shape
from sals_ros.core.mask import SAME_OBJECT_IOU, Mask
from sals_ros.core.prompt import Prompt
from sals_ros.core.settings import TrackingSettings
from sals_ros.tracking.discovery import find_new_objects
from sals_ros.tracking.gaze import Gaze
from sals_ros.tracking.interfaces import Segmenter
from sals_ros.tracking.prompting import scale_area, segment_prompt
from sals_ros.tracking.track_state import TrackState
from sals_ros.tracking.track_table import Track, TrackTable

LOST_TIMEOUT = 5.0  # seconds after which a lost track of automatic mode is dropped
UNCHANGED_GROUND_IOU = 0.9
MIN_REFRESH_UPDATES = 5  # on a slow CPU, segmenting takes all of `ground_refresh`

type TrackMasks = Mapping[Track, Mask | None]


class TrackSelector:
    """The base of the modes. On its own it is prompt mode, which selects nothing."""

    def __init__(self, table: TrackTable, segmenter: Segmenter, settings: TrackingSettings) -> None:
        self.is_active = True
        self._table = table
        self._segmenter = segmenter
        self._settings = settings

    def update_tracks(self, frame: Frame, masks: TrackMasks) -> None:
        """`masks` are those of all tracks in `frame`."""

    def _owns_track(self, track: Track) -> bool:
        """Return False once a service has dropped `track`, or a prompt has taken it over."""
        return track.origin != "prompt" and track in self._table.list_tracks()

    def _drop_own_track(self, track: Track) -> None:
        with self._table.lock:
            if self._owns_track(track):
                self._table.drop_track(track.track_id)


class GazeSelector(TrackSelector):
    def __init__(self, table: TrackTable, segmenter: Segmenter, settings: TrackingSettings, gaze: Gaze) -> None:
        super().__init__(table, segmenter, settings)
        self._gaze = gaze

    def update_tracks(self, frame: Frame, masks: TrackMasks) -> None:
        track = next((track for track in masks if track.origin == "gaze"), None)
        current = masks[track] if track else None
        if track and not self._gaze.has_left(current, self._table.frames.clock):
            if current and current.is_surface and self._gaze.hits(current):
                self._refresh_ground_mask(frame, track, current)
            return
        mask = None if any(map(self._gaze.hits, masks.values())) else self._segment_gaze_point(frame)
        is_same_object = current and mask and mask.iou(current) > SAME_OBJECT_IOU
        self._replace_track(track, frame, mask, keeps_id=bool(is_same_object), keeps_memory=bool(is_same_object))

    def _refresh_ground_mask(self, frame: Frame, track: Track, current: Mask) -> None:
        """Segment the ground again: a tracker with only ground in memory extends its mask on to the next surface."""
        track.updates_since_segmented += 1
        clock = self._table.frames.clock
        is_due = 0 < self._settings.ground_refresh <= clock - track.segmented_time
        if not is_due or track.updates_since_segmented < MIN_REFRESH_UPDATES:
            return
        track.segmented_time = clock
        track.updates_since_segmented = 0
        mask = self._segment_gaze_point(frame)
        if mask and mask.is_surface and (overlap := mask.iou(current)) < UNCHANGED_GROUND_IOU:
            # A mostly different surface gets a new id, or it would keep the old label for a while.
            self._replace_track(track, frame, mask, keeps_id=overlap > SAME_OBJECT_IOU, keeps_memory=False)

    def _replace_track(
        self, track: Track | None, frame: Frame, mask: Mask | None, keeps_id: bool, keeps_memory: bool
    ) -> None:
        with self._table.lock:
            others = [other for other in self._table.list_tracks() if other is not track]
            if not self.is_active or (track and not self._owns_track(track)):
                return
            if mask and any(other.state.mask and mask.iou(other.state.mask) > SAME_OBJECT_IOU for other in others):
                mask = None  # prompted during the pass
                keeps_memory = False
            if track and not keeps_memory:
                self._drop_own_track(track)
            if mask:
                self._table.start_track(TrackState(frame, mask), "gaze", track.track_id if track and keeps_id else None)
                self._gaze.reset_timer(self._table.frames.clock)

    def _segment_gaze_point(self, frame: Frame) -> Mask | None:
        shape = get_shape(frame.image)
        prompt = Prompt(points=(self._gaze.get_point(shape),))
        return segment_prompt(self._segmenter, frame.image, prompt, scale_area(self._settings.min_area, shape))


class AutoSelector(TrackSelector):
    """With `search_executor`, the search runs there, beside the tracker."""

    def __init__(
        self, table: TrackTable, segmenter: Segmenter, settings: TrackingSettings, search_executor: Executor | None
    ) -> None:
        super().__init__(table, segmenter, settings)
        self._search_executor = search_executor
        self._search: Future[None] | None = None
        self._updates_until_search = 0

    def update_tracks(self, frame: Frame, masks: TrackMasks) -> None:
        kept_masks = self._prune_tracks(masks)
        if self._search and self._search.done():
            search, self._search = self._search, None
            search.result()
            return  # `masks` may lack what it has found
        self._updates_until_search -= 1
        if self._updates_until_search > 0 or self._search or len(self._table) >= self._settings.max_obj_num:
            return
        self._updates_until_search = self._settings.sam_gap
        if self._search_executor:
            self._search = self._search_executor.submit(self._search_frame, frame, kept_masks)
        else:
            self._search_frame(frame, kept_masks)

    def _search_frame(self, frame: Frame, tracked: list[Mask]) -> None:
        for mask in find_new_objects(self._segmenter, frame.image, tracked, self._settings):
            prompt = TrackState(frame, mask)
            state = self._table.propagate_state(prompt, self._table.frames.newest or frame)
            with self._table.lock:
                if self.is_active and len(self._table) < self._settings.max_obj_num:
                    self._table.start_track(prompt, "auto").state = state

    def _prune_tracks(self, masks: TrackMasks) -> list[Mask]:
        """Drop automatic tracks that have timed out, or that duplicate an older or a prompted track."""
        kept: list[Mask] = []
        for track in sorted(masks, key=lambda track: track.origin != "prompt"):
            mask = masks[track]
            is_duplicate = mask and any(mask.iou(other) > SAME_OBJECT_IOU for other in kept)
            has_timed_out = not mask and self._table.frames.clock - track.last_seen_time > LOST_TIMEOUT
            if track.origin == "auto" and (is_duplicate or has_timed_out):
                self._drop_own_track(track)
            elif mask:
                kept.append(mask)
        return kept
