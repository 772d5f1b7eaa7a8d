"""Lazy reading of frames from a bag, a video, a directory of images or one image."""

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from sals_ros.core.errors import SalsError
from sals_ros.core.frame import Frame
from sals_ros.io import image_paths
from sals_ros.io.bags import reader as bags
from sals_ros.io.dataset_layout import find_color_directory
from sals_ros.io.file_stamps import NANOSECONDS_PER_SECOND, parse_stamps
from sals_ros.io.image_files import read_pixels
from sals_ros.io.message_decoding import FrameDecoder
from sals_ros.io.video_reader import estimate_frame_count, read_video

log = logging.getLogger(__name__)
DEFAULT_RATE = 30  # Hz, of images whose file names have no timestamps
MAX_LISTED_FRAMES = 20

FrameReader = Callable[[], Frame]  # decodes one frame, or raises SalsError


@dataclass(frozen=True, eq=False)
class BagFrame(Frame):
    record_time: int = 0  # nanoseconds, on the recorder's clock


def get_record_time(frame: Frame) -> int:
    return frame.record_time if isinstance(frame, BagFrame) else frame.stamp


@dataclass(frozen=True)
class Recording:
    path: Path
    frame_count: int  # frame count; for a video, the container's estimate
    create_readers: Callable[[], Iterator[FrameReader]]
    stems: Sequence[str] = ()  # of `files`
    is_frame_count_exact: bool = True  # False if `frame_count` is an estimate
    files: Sequence[Path] = ()  # the image file of each frame, if the recording consists of image files
    bag: bags.Bag | None = None
    topic: str = ""  # of the frames in `bag`
    has_depth: bool = False  # whether the frames carry the inputs of the terrain map
    auxiliary_files: Sequence[Path] = ()  # that those inputs are read from

    def __iter__(self) -> Iterator[tuple[int, Frame]]:
        return self.read_frames()

    def read_first_frame(self) -> Frame:
        return next(self.read_frames(warn=False))[1]

    def read_frames(self, start: int = 0, warn: bool = True) -> Iterator[tuple[int, Frame]]:
        """Yield each frame with its index. Unreadable frames are skipped with a warning and keep their indices."""
        last_error = None
        decoded_count = 0
        skipped_indices = []
        for index, read_frame in islice(enumerate(self.create_readers()), start, None):
            try:
                frame = read_frame()
            except SalsError as error:
                if warn and last_error is None:
                    log.warning("Skipping frame %d and any other broken ones: %s", index, error)
                last_error = error
                skipped_indices.append(index)
                continue
            decoded_count += 1
            yield index, frame
        if warn and decoded_count and len(skipped_indices) > 1:
            self._log_skipped_frames(skipped_indices)
        if not decoded_count and not start:
            cause = f": {last_error}" if last_error else ""
            raise SalsError(f"{self.path} holds no readable frame{cause}")

    def _log_skipped_frames(self, indices: Sequence[int]) -> None:
        names = [self.files[index].name if self.files else str(index) for index in indices[:MAX_LISTED_FRAMES]]
        if len(indices) > MAX_LISTED_FRAMES:
            names.append("...")
        log.warning("Skipped %d unreadable frames of %s: %s", len(indices), self.path, ", ".join(names))


def open_recording(path: str | Path, topic: str | None = None, rate: float | None = None) -> Recording:
    """Open a bag, a video, a directory of images or one image.

    `topic` selects a bag's image topic. `rate` is the frame rate in Hz of images whose file names have no timestamps.
    """
    path = Path(path)
    if not path.exists():
        raise SalsError(f"{path} does not exist")
    if rate is not None and not (math.isfinite(rate) and rate > 0):
        raise SalsError(f"rate must be a positive number of frames per second, not {rate}")
    is_bag = bags.is_bag(path)
    if topic and not is_bag:
        raise SalsError(f"{path} is not a bag, so topic='{topic}' does not apply")
    is_still_image = path.suffix.lower() in image_paths.SUFFIXES - {".gif"}  # a GIF can be animated
    if not is_bag and (path.is_dir() or is_still_image):
        return open_image_sequence(path, rate)
    if rate is not None:
        raise SalsError(f"{path} has its own timestamps; rate={rate:g} applies only to a directory of images")
    if is_bag:
        return open_bag_recording(path, topic)
    return Recording(path, estimate_frame_count(path), partial(read_video, path), is_frame_count_exact=False)


def open_bag_recording(path: Path, requested_topic: str | None) -> Recording:
    bag = bags.Bag(path)
    topic = bag.select_image_topic(requested_topic)

    def read_frame(decoder: FrameDecoder, entry: bags.BagMessage) -> Frame:
        if entry.message is None:
            raise SalsError("the message is damaged")
        frame = decoder.decode(entry.message)
        return BagFrame(frame.image, entry.stamp, frame.frame_id, entry.record_time)

    def create_readers() -> Iterator[FrameReader]:
        decoder = FrameDecoder()
        return (partial(read_frame, decoder, entry) for entry in bag.read_entries(topic))

    return Recording(path, bag.topics[topic][1], create_readers, bag=bag, topic=topic)


def open_image_sequence(path: Path, rate: float | None) -> Recording:
    files = image_paths.list_images(path) if path.is_dir() else [path]
    if not files and (color_directory := find_color_directory(path)):
        files = image_paths.list_images(color_directory)
    if not files:
        subdirectories = sorted({str(file.parent) for file in image_paths.list_images(path, recursive=True)})
        hint = f"; these subdirectories do: {', '.join(subdirectories[:6])}" if subdirectories else ""
        raise SalsError(f"{path} is not a bag (it has no metadata.yaml) and holds no images{hint}")

    stems = [file.stem for file in files]
    stamps = parse_stamps(stems)
    if stamps is None:
        stamps = [int(index * NANOSECONDS_PER_SECOND // (rate or DEFAULT_RATE)) for index in range(len(files))]
    elif rate is not None:
        log.warning("Ignoring rate=%g: the file names in %s are timestamps", rate, path)

    def read_frame(decoder: FrameDecoder, index: int) -> Frame:
        return Frame(decoder.to_rgb(*read_pixels(files[index])), stamps[index])

    def create_readers() -> Iterator[FrameReader]:
        decoder = FrameDecoder()
        return (partial(read_frame, decoder, index) for index in range(len(files)))

    return Recording(path, len(files), create_readers, stems, files=files)
