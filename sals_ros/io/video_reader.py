"""Video decoding that continues past damaged packets and preserves the container's frame numbers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from functools import partial
from pathlib import Path

import av
import cv2
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from sals_ros.core.errors import SalsError
from sals_ros.core.frame import Frame, check_size

DEFAULT_FRAME_RATE = 25  # Hz; FFmpeg's value for a stream without timing
MAX_DEMUX_ERRORS = 100
ROTATIONS = {90: cv2.ROTATE_90_COUNTERCLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_CLOCKWISE}


@contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    error_message = f"{path} is not a video, image or bag that can be read; a truncated MP4 has no index"
    try:
        container = av.open(str(path.resolve()))
    except av.FFmpegError as error:
        raise SalsError(error_message) from error
    with container:
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or stream.cctx is None or not stream.cctx.width:
            raise SalsError(error_message)
        if "mif1" in container.metadata.get("compatible_brands", "") and stream.frames <= 1:
            raise SalsError(f"{path} is a HEIF or AVIF image; give it the suffix .heic or .avif")
        check_size(stream.cctx.height, stream.cctx.width)
        stream.cctx.thread_type = "AUTO"
        yield container, stream


def get_frame_rate(stream: av.VideoStream) -> Fraction:
    rate = stream.average_rate or stream.guessed_rate or DEFAULT_FRAME_RATE
    return Fraction(rate.numerator, rate.denominator)


def get_time_base(stream: av.VideoStream) -> Fraction:
    time_base = stream.time_base or 1
    return Fraction(time_base.numerator, time_base.denominator)


def estimate_frame_count(path: Path) -> int:
    with open_video(path) as (container, stream):
        return stream.frames or max(0, round((container.duration or 0) / av.time_base * get_frame_rate(stream)))


def read_video(path: Path) -> Iterator[Callable[[], Frame]]:
    """Yield one function per frame of the container, which returns the frame or raises SalsError if it is damaged."""
    reformatter = VideoReformatter()

    def convert_frame(decoded: av.VideoFrame | None, stamp: int) -> Frame:
        if decoded is None or decoded.is_corrupt:
            raise SalsError(f"{path} is damaged at {stamp / 1e9:.2f} s")
        check_size(decoded.height, decoded.width)
        image = reformatter.reformat(decoded, format="rgb24").to_ndarray()
        rotation = ROTATIONS.get(round(decoded.rotation) % 360)
        return Frame(image.copy() if rotation is None else cv2.rotate(image, rotation), stamp)

    with open_video(path) as (container, stream):
        time_base = get_time_base(stream)
        origin = None
        for timestamp, decoded in decode_frames(container, stream):
            origin = timestamp if origin is None else origin
            yield partial(convert_frame, decoded, round((timestamp - origin) * time_base * 10**9))


def decode_frames(container: InputContainer, stream: av.VideoStream) -> Iterator[tuple[int, av.VideoFrame | None]]:
    """Yield each packet's timestamp and frame in presentation order. The frame is None if it was not decoded."""
    # AVI stores no presentation timestamps, and those of MPEG-TS can step back.
    has_ordered_pts = container.format.name != "avi" or not stream.cctx.has_b_frames
    is_monotonic = not container.format.flags & av.format.Flags.ts_discont.value
    interval = round(1 / (get_frame_rate(stream) * get_time_base(stream)))
    pending: list[int] = []  # timestamps of the packets whose frames the decoder has not returned
    timestamp = -interval
    has_failed = False
    for packet in demux_packets(container, stream):
        if packet is not None and not packet.is_discard:
            stored = packet.pts if has_ordered_pts else packet.dts
            timestamp = timestamp + interval if stored is None else stored
            pending.append(timestamp)
        try:
            frames = stream.decode(packet)
        except av.FFmpegError:
            has_failed = True
            if pending and not has_ordered_pts:
                yield pending.pop(0), None
            continue
        for frame in frames:
            if has_ordered_pts and frame.pts in pending:
                for lost in sorted(pts for pts in pending if pts < frame.pts and (is_monotonic or has_failed)):
                    pending.remove(lost)
                    yield lost, None
                yield pending.pop(pending.index(frame.pts)), frame
            else:
                yield pending.pop(0) if pending else timestamp, frame
    for lost in sorted(pending):
        yield lost, None


def demux_packets(container: InputContainer, stream: av.VideoStream) -> Iterator[av.Packet | None]:
    """Yield the packets of `stream`, resuming after read errors, and then None to flush the decoder."""
    for _ in range(MAX_DEMUX_ERRORS):
        try:
            yield from (packet for packet in container.demux(stream) if packet.size)
            break
        except av.FFmpegError:
            continue
    yield None
