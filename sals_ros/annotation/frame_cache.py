"""Random access to the frames of a recording, which can only be decoded in order."""

from collections.abc import Iterator
from contextlib import suppress

from sals_ros.core.errors import SalsError
from sals_ros.core.frame import Frame
from sals_ros.io.recording import FrameReader, Recording

MAX_CACHED_BYTES = 100_000_000
PREFETCH_FRAME_COUNT = 10  # before a frame that needs a rewind, since the user is probably stepping backwards


class FrameCache:
    """Keeps the most recently read frames, and the decoder's position. Not thread-safe."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self._frames: dict[int, Frame] = {}
        self._readers: Iterator[FrameReader] = recording.create_readers()
        self._next_index = 0

    def read_frame(self, index: int) -> Frame:
        frame = self._frames.pop(index, None) or self._decode_frame(index)
        while self._frames and (len(self._frames) + 1) * frame.image.nbytes > MAX_CACHED_BYTES:
            del self._frames[next(iter(self._frames))]
        self._frames[index] = frame
        return frame

    def _decode_frame(self, index: int) -> Frame:
        if index < self._next_index:
            self._readers = self.recording.create_readers()
            self._next_index = 0
            for previous_index in range(max(0, index - PREFETCH_FRAME_COUNT), index):
                with suppress(SalsError):
                    self.read_frame(previous_index)
        for reader in self._readers:
            self._next_index += 1
            if self._next_index > index:
                return reader()
        raise SalsError(f"frame={index} is past the last frame of {self.recording.path}, {self._next_index - 1}")
