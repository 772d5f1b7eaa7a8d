"""Grouping of several sensors' live frames by stamp."""

import threading
from collections import deque
from collections.abc import Sequence
from typing import Protocol

MAX_BUFFERED_FRAME_COUNT = 16  # of each sensor
SENSOR_TIMEOUT_SECONDS = 1.0  # without a frame, after which the others no longer wait for a sensor
MATCH_TIMEOUT_SECONDS = 0.2  # that a frame waits for those of the other sensors


class StampedFrame(Protocol):
    @property
    def stamp(self) -> int:
        """Nanoseconds."""

    @property
    def arrival_time(self) -> float:
        """Seconds on the monotonic clock."""


class FrameSynchronizer[T: StampedFrame]:
    """Threads may share an instance."""

    def __init__(self, sensor_names: Sequence[str], tolerance_seconds: float) -> None:
        self._tolerance = tolerance_seconds * 1e9
        self._frames: dict[str, deque[T]] = {name: deque(maxlen=MAX_BUFFERED_FRAME_COUNT) for name in sensor_names}
        self._arrival_times: dict[str, float] = {}  # of each sensor's newest frame
        self._lock = threading.Lock()

    def add_frame(self, sensor_name: str, frame: T) -> None:
        with self._lock:
            frames = self._frames[sensor_name]
            frames.append(frame)
            self._arrival_times[sensor_name] = frame.arrival_time
            for frames in self._frames.values():
                while frames and frame.arrival_time - frames[0].arrival_time > SENSOR_TIMEOUT_SECONDS:
                    frames.popleft()

    def take_group(self, now: float) -> dict[str, T]:
        """Remove and return the newest of the largest groups, in sensor order. Older frames are dropped.

        The result is empty while a frame of another sensor may still complete a group.
        """
        with self._lock:
            anchors = [frame for frames in self._frames.values() for frame in frames]
            anchors.sort(key=lambda frame: -frame.arrival_time)
            if not anchors:
                return {}
            group = max((self._match_frames(anchor.stamp) for anchor in anchors), key=len)
            live_count = sum(now - time < SENSOR_TIMEOUT_SECONDS for time in self._arrival_times.values())
            if len(group) < live_count and now - anchors[-1].arrival_time < MATCH_TIMEOUT_SECONDS:
                return {}
            group_time = min(frame.arrival_time for frame in group.values())
            for name, frames in self._frames.items():
                last_time = group[name].arrival_time if name in group else group_time
                while frames and frames[0].arrival_time <= last_time:
                    frames.popleft()
            return group

    def _match_frames(self, stamp: int) -> dict[str, T]:
        nearest_frames = {
            name: min(reversed(frames), key=lambda frame: abs(frame.stamp - stamp))
            for name, frames in self._frames.items()
            if frames
        }
        return {name: frame for name, frame in nearest_frames.items() if abs(frame.stamp - stamp) <= self._tolerance}
