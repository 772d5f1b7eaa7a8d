"""The tracks and the recent frames, which the stream, the networks and the services share."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass

from sals_ros.core.errors import SalsError
from sals_ros.core.frame import Frame
from sals_ros.core.settings import Mode
from sals_ros.tracking.frame_buffer import FrameBuffer
from sals_ros.tracking.track_state import TrackState


@dataclass(eq=False)
class Track:
    track_id: int
    origin: Mode  # the mode that created it
    state: TrackState
    pending_prompt: TrackState | None  # not yet in the tracker's memory
    last_seen_time: float  # on the frame buffer's clock
    segmented_time: float
    updates_since_segmented: int = 0


class TrackTable:
    """Thread-safe. Hold `lock` to make several calls atomic, but never during a network pass or optical flow."""

    def __init__(self, track_ids: Iterator[int]) -> None:
        self.lock = threading.RLock()
        self.frames = FrameBuffer()
        self._track_ids = track_ids
        self._tracks: dict[int, Track] = {}

    def __len__(self) -> int:
        return len(self._tracks)

    def list_tracks(self) -> list[Track]:
        with self.lock:
            return list(self._tracks.values())

    def get_track(self, track_id: int) -> Track:
        with self.lock:
            if track_id not in self._tracks:
                current_ids = ", ".join(map(str, self._tracks)) or "none"
                raise SalsError(f"there is no track {track_id}; current tracks: {current_ids}")
            return self._tracks[track_id]

    def start_track(self, prompt: TrackState, origin: Mode, track_id: int | None = None) -> Track:
        """Add a track, or correct the existing track `track_id`."""
        with self.lock:
            if track_id in self._tracks:
                track = self._tracks[track_id]
                track.origin = origin
                track.state = track.pending_prompt = prompt
            else:
                clock = self.frames.clock
                track = Track(track_id or next(self._track_ids), origin, prompt, prompt, clock, clock)
                self._tracks[track.track_id] = track
            return track

    def drop_track(self, track_id: int) -> None:
        with self.lock:
            del self._tracks[self.get_track(track_id).track_id]

    def record_result(self, track: Track, state: TrackState) -> None:
        """Store a network's result, unless a prompt has corrected `track` in the meantime."""
        with self.lock:
            if track.pending_prompt is None:
                track.state = state
                if state.mask:
                    track.last_seen_time = self.frames.clock

    def propagate_state(self, state: TrackState, frame: Frame) -> TrackState:
        """Bring `state` forward to `frame`."""
        with self.lock:
            frames = self.frames.list_frames_between(state.frame, frame)
        return state.propagate(frames)

    def propagate_tracks(self, frame: Frame) -> dict[Track, TrackState]:
        """Bring each track forward to `frame`, the newest, and return its state there."""
        states = {}
        for track in self.list_tracks():
            source = track.state
            states[track] = self.propagate_state(source, frame)
            with self.lock:
                if track.state is source:  # otherwise a result has arrived, which the next call propagates
                    track.state = states[track]
        return states
