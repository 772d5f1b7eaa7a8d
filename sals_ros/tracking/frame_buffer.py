"""The last few seconds of frames, so that a prompt can refer to the frame that the operator saw."""

import logging
from collections import deque

from sals_ros.core.errors import SalsError
from sals_ros.core.frame import Frame, format_size, get_shape, is_same_aspect
from sals_ros.core.stamps import StampMonitor

log = logging.getLogger(__name__)
MAX_SECONDS = 5.0
MAX_BYTES = 200e6
MAX_FRAME_COUNT = 150
STAMP_TOLERANCE_NS = 1e9


class FrameBuffer:
    def __init__(self) -> None:
        self._frames: deque[Frame] = deque()
        self._clock_times: deque[float] = deque()  # `clock` at each frame
        self._stamp_monitor = StampMonitor()
        self._newest: Frame | None = None  # other threads read it without a lock

    @property
    def clock(self) -> float:
        """Seconds; it advances even if the camera's stamps do not."""
        return self._stamp_monitor.elapsed_seconds

    @property
    def newest(self) -> Frame | None:
        return self._newest

    def add(self, frame: Frame) -> bool:
        """Append `frame` and return whether it starts a new stream, in which earlier tracks are invalid."""
        is_new_stream = self._detect_new_stream(frame)
        if is_new_stream:
            self._frames.clear()
            self._clock_times.clear()
        self._frames.append(frame)
        self._newest = frame
        self._clock_times.append(self.clock)
        while len(self._frames) > 2 and self._exceeds_limits():
            self._frames.popleft()
            self._clock_times.popleft()
        return is_new_stream

    def get_frame(self, stamp: int | None) -> Frame:
        """Return the frame nearest to `stamp`, or the newest for None."""
        if not self._frames:
            raise SalsError("no camera frame has arrived yet")
        if stamp is None:
            return self._frames[-1]
        frame = min(reversed(self._frames), key=lambda frame: abs(frame.stamp - stamp))
        stamps = [buffered.stamp for buffered in self._frames]
        if abs(frame.stamp - stamp) > STAMP_TOLERANCE_NS or stamp < min(stamps):
            bounds = f"[{min(stamps) / 1e9:.2f}, {max(stamps) / 1e9:.2f}]"
            raise SalsError(f"stamp={stamp / 1e9:.2f} is outside the frame buffer {bounds}")
        return frame

    def has_stamp(self, stamp: int | None) -> bool:
        return any(frame.stamp == stamp for frame in self._frames)

    def list_frames_between(self, first: Frame, last: Frame) -> list[Frame]:
        """Return the frames after `first`, up to `last`. If either is not buffered, that is only `last`."""
        if first is last:
            return []
        if first not in self._frames or last not in self._frames:
            return [last]
        return list(self._frames)[self._frames.index(first) + 1 : self._frames.index(last) + 1]

    def _detect_new_stream(self, frame: Frame) -> bool:
        if self._stamp_monitor.detect_restart(frame.stamp):
            log.warning("Time jumped back to stamp %.3f; all tracks are dropped.", frame.stamp / 1e9)
            return True
        if self.newest is None:
            return True
        shapes = get_shape(self.newest.image), get_shape(frame.image)
        if is_same_aspect(*shapes):
            return False
        log.warning("The aspect ratio changed (%s to %s); all tracks are dropped.", *map(format_size, shapes))
        return True

    def _exceeds_limits(self) -> bool:
        return (
            len(self._frames) > MAX_FRAME_COUNT
            or self.clock - self._clock_times[0] > MAX_SECONDS
            or sum(frame.image.nbytes for frame in self._frames) > MAX_BYTES
        )
