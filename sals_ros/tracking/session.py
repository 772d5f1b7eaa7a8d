"""The tracking stage: prompted objects, and those that gaze mode or automatic mode selects."""

import itertools
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor
from functools import partial
from typing import NamedTuple, get_args

from sals_ros.core.errors import SalsError
from sals_ros.core.frame import Frame, format_size, get_shape, is_same_aspect
from sals_ros.core.mask import SAME_OBJECT_IOU, Mask
from sals_ros.core.prompt import Prompt
from sals_ros.core.settings import Mode, TrackingSettings
from sals_ros.tracking.background_runner import BackgroundRunner
from sals_ros.tracking.gaze import Gaze
from sals_ros.tracking.interfaces import Segmenter, Tracker
from sals_ros.tracking.modes import AutoSelector, GazeSelector, TrackSelector
from sals_ros.tracking.prompting import segment_prompt
from sals_ros.tracking.track_state import TrackState
from sals_ros.tracking.track_table import Track, TrackTable

MAX_LIVE_PROMPTS_PER_UPDATE = 2  # so that a burst of new tracks does not delay the passes of the others


class Executors(NamedTuple):
    """One thread each."""

    tracker: Executor
    search: Executor


class TrackingSession:
    """Without `executors`, `step` runs the networks itself, and its results are deterministic.

    With them, it only propagates masks by optical flow, and takes up the networks' results when they arrive.
    One thread calls `step`; any thread may call the other methods.
    """

    def __init__(
        self,
        segmenter: Segmenter,
        tracker: Tracker,
        settings: TrackingSettings,
        track_ids: Iterator[int] | None = None,
        executors: Executors | None = None,
    ) -> None:
        self._segmenter = segmenter
        self._tracker = tracker
        self._settings = settings
        self._runner = BackgroundRunner(executors.tracker) if executors else None
        self._search_executor = executors.search if executors else None
        self.mode: Mode = settings.mode
        self._gaze = Gaze(settings.gaze_x, settings.gaze_y, settings.gaze_patience)
        self._table = TrackTable(track_ids or itertools.count(1))
        self._selector = self._build_selector()
        self._prompt_lock = threading.Lock()
        self._tracks_in_tracker: dict[int, Track] = {}

    @property
    def tracks(self) -> dict[int, Mask | None]:
        """Each object's mask in the newest frame, or None while it is lost."""
        frame = self._table.frames.newest
        states = self._table.propagate_tracks(frame) if frame else {}
        return {
            track.track_id: state.refined_mask if self._settings.snap_edges else state.mask
            for track, state in states.items()
        }

    @property
    def gaze_point(self) -> tuple[int, int] | None:
        frame = self._table.frames.newest
        return self._gaze.get_point(get_shape(frame.image)) if self.mode == "gaze" and frame else None

    def step(self, frame: Frame) -> dict[int, Mask | None]:
        frame = Frame(frame.image.copy(), frame.stamp, frame.frame_id)  # the caller may reuse its buffer
        with self._table.lock:
            if self._table.frames.add(frame):
                self.reset()
            selector = self._selector
        states = self._table.propagate_tracks(frame) if self._tracker.uses_flow else {}
        if any(track.origin == "gaze" and self._gaze.hits(state.mask) for track, state in states.items()):
            self._gaze.reset_timer(self._table.frames.clock)
        update = partial(self._run_networks, frame, states, selector)
        if self._runner is None:
            update()
        elif not self._prompt_lock.locked():  # an operator is waiting for the prompt, so it gets the cores
            self._runner.submit_job(update)
        return self.tracks

    def get_frame(self, stamp: int | None, fallback: Frame | None = None) -> Frame:
        """Return the buffered frame of `stamp` (None: the newest), or `fallback` if none has exactly that stamp."""
        with self._table.lock:
            frames = self._table.frames
            if fallback is None or frames.has_stamp(stamp):
                return frames.get_frame(stamp)
            shapes = get_shape(fallback.image), get_shape(frames.get_frame(None).image)
        if not is_same_aspect(*shapes):
            raise SalsError(
                "the prompt's image is {}, but the camera's frames are {}".format(*map(format_size, shapes))
            )
        return fallback

    def prompt(self, prompt: Prompt, stamp: int | None = None, track_id: int | None = None) -> int:
        """Track what `prompt` selects in the frame of `stamp` (None: the newest), or correct `track_id` with it."""
        return self.prompt_frame(prompt, self.get_frame(stamp), track_id)[0]

    def prompt_frame(self, prompt: Prompt, frame: Frame, track_id: int | None = None) -> tuple[int, Mask]:
        """Like `prompt`, for a `frame` from `get_frame`. Also return the mask in that frame."""
        self._check_capacity(track_id)
        prompt.validate(get_shape(frame.image))
        with self._prompt_lock:
            mask = segment_prompt(self._segmenter, frame.image, prompt)
        if mask is None:
            raise SalsError("the prompt gave an empty mask; try a box")
        prompted = TrackState(frame, mask)
        state = self._table.propagate_state(prompted, self.get_frame(None))
        with self._table.lock:
            self._check_capacity(track_id)
            track = self._table.start_track(prompted, "prompt", track_id or self._find_same_object(state.mask))
            track.state = state
        return track.track_id, mask

    def drop(self, track_id: int) -> None:
        self._table.drop_track(track_id)

    def reset(self) -> None:
        with self._table.lock:
            for track in self._table.list_tracks():
                self._table.drop_track(track.track_id)
            self._replace_selector()

    def move_gaze(self, x: float, y: float) -> None:
        if not (0 <= x <= 1 and 0 <= y <= 1):
            raise SalsError(f"the gaze point ({x:g}, {y:g}) must be fractions of the width and height, from 0 to 1")
        with self._table.lock:
            self._gaze.move_to(x, y)

    def set_mode(self, mode: Mode) -> None:
        if mode not in get_args(Mode):
            raise SalsError(f"there is no mode '{mode}'; allowed are {', '.join(get_args(Mode))}")
        with self._table.lock:
            for track in self._table.list_tracks():
                if track.origin not in ("prompt", mode):
                    self._table.drop_track(track.track_id)
            self.mode = mode
            self._replace_selector()

    def _check_capacity(self, track_id: int | None) -> None:
        if track_id is not None:
            self._table.get_track(track_id)
        elif len(self._table) >= self._settings.max_obj_num:
            raise SalsError(f"{len(self._table)} objects are tracked already; drop one, or raise max_obj_num")

    def _find_same_object(self, mask: Mask | None) -> int | None:
        """A prompt on a tracked object corrects that track."""
        for track in self._table.list_tracks():
            if mask and track.state.mask and mask.iou(track.state.mask) > SAME_OBJECT_IOU:
                return track.track_id
        return None

    def _build_selector(self) -> TrackSelector:
        if self.mode == "gaze":
            return GazeSelector(self._table, self._segmenter, self._settings, self._gaze)
        if self.mode == "auto":
            return AutoSelector(self._table, self._segmenter, self._settings, self._search_executor)
        return TrackSelector(self._table, self._segmenter, self._settings)

    def _replace_selector(self) -> None:
        """Discard whatever the mode is working on."""
        self._selector.is_active = False
        self._selector = self._build_selector()

    def _run_networks(self, frame: Frame, states: Mapping[Track, TrackState], selector: TrackSelector) -> bool:
        """Run the tracker and the mode on `frame`. `states` are the flow's estimates. Return whether a pass ran."""
        self._update_tracker_prompts()
        estimates = {track.track_id: state.estimate for track, state in states.items()}
        results = self._tracker.track(frame.image, estimates)
        masks = {track: states.get(track, track.state).mask for track in self._table.list_tracks()}
        for track_id, mask in results.items():
            track = self._tracks_in_tracker[track_id]
            self._table.record_result(track, TrackState(frame, mask))
            if track in masks:
                masks[track] = mask
        selector.update_tracks(frame, masks)
        return bool(results)

    def _update_tracker_prompts(self) -> None:
        """Apply the drops and prompts since the last call. Only the networks' thread uses the tracker."""
        tracks = self._table.list_tracks()
        for track_id, track in list(self._tracks_in_tracker.items()):
            if track not in tracks:
                self._tracker.drop(track_id)
                del self._tracks_in_tracker[track_id]
        prompted_tracks = [track for track in tracks if track.pending_prompt]
        for track in prompted_tracks[: MAX_LIVE_PROMPTS_PER_UPDATE if self._runner else None]:
            with self._table.lock:
                prompt, track.pending_prompt = track.pending_prompt, None
            assert prompt and prompt.mask
            self._tracker.add(track.track_id, prompt.frame.image, prompt.mask)
            self._tracks_in_tracker[track.track_id] = track
