"""Writing images to an MP4 file."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np

from sals_ros.core.errors import SalsError
from sals_ros.core.frame import resize_image

RATE_SAMPLE_COUNT = 5  # frames whose stamps determine the frame rate
DEFAULT_RATE = 30  # Hz, where the stamps do not advance


class VideoWriter:
    """Takes its size from the first image, and its frame rate from the first few stamps."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._buffered_frames: list[tuple[int, np.ndarray]] = []
        self._writer: Any = None
        self._frame_count = 0

    def write(self, stamp: int, image: np.ndarray) -> None:
        if self._writer is not None:
            self._writer.write(cv2.cvtColor(resize_image(image, *self._size), cv2.COLOR_RGB2BGR))
            self._frame_count += 1
            return
        self._buffered_frames.append((stamp, image))
        if len(self._buffered_frames) == RATE_SAMPLE_COUNT:
            self._open_file()

    def close(self) -> None:
        if self._buffered_frames:
            self._open_file()
        if self._writer is not None:
            self._writer.release()
            # OpenCV does not report a failed write.
            if cv2.VideoCapture(str(self._path.resolve())).get(cv2.CAP_PROP_FRAME_COUNT) < self._frame_count:
                raise SalsError(f"{self._path} could not be written completely; is the disk full?")

    def _open_file(self) -> None:
        frames = self._buffered_frames
        self._buffered_frames = []
        intervals = np.diff([stamp for stamp, _ in frames]) / 1e9
        period = np.median(intervals) if len(intervals) else 0  # the median ignores one bad stamp
        rate = round(np.clip(1 / period, 1, 120), 2) if period > 0 else DEFAULT_RATE
        height, width = frames[0][1].shape[:2]
        self._size = max(2, width // 2 * 2), max(2, height // 2 * 2)  # the codec needs even sides
        self._writer = cv2.VideoWriter(str(self._path.resolve()), cv2.VideoWriter.fourcc(*"mp4v"), rate, self._size)
        if not self._writer.isOpened():
            raise SalsError(f"{self._path} cannot be written")
        for stamp, image in frames:
            self.write(stamp, image)
