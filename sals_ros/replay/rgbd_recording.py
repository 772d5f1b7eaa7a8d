"""A recording whose frames carry their depth, camera model and poses."""

import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from sals_ros.core.errors import SalsError
from sals_ros.core.frame import Frame, get_shape
from sals_ros.core.settings import LocatorSettings
from sals_ros.io import recording as recordings
from sals_ros.io.recording import FrameReader, Recording
from sals_ros.mapping.floor_fit import estimate_mounting
from sals_ros.mapping.localization import check_alignment
from sals_ros.replay.inputs import RgbdFrame, TerrainInputs
from sals_ros.replay.pose_sources import MOUNTING_HINT, get_mounting_pose
from sals_ros.replay.selection import SourceSelection, has_depth

log = logging.getLogger(__name__)


def open_recording(
    path: str | Path,
    topic: str | None = None,
    rate: float | None = None,
    terrain: TerrainInputs | None = None,
    settings: LocatorSettings | None = None,
) -> Recording:
    """Open a bag, a video, a directory of images or one image.

    `topic` selects a bag's image topic. `rate` is the frame rate in Hz of images whose file names have no timestamps.
    With `terrain`, each frame is an `RgbdFrame`, and `settings` must be those of the pipeline.
    """
    recording = recordings.open_recording(path, topic, rate)
    return recording if terrain is None else add_terrain_inputs(recording, terrain, settings or LocatorSettings())


def detect_terrain_inputs(recording: Recording, settings: LocatorSettings) -> Recording:
    """Add the terrain inputs that `recording` holds. If they are unusable, warn and return it unchanged."""
    try:
        return add_terrain_inputs(recording, TerrainInputs(), settings) if has_depth(recording) else recording
    except SalsError as error:
        log.warning("Continuing without terrain: %s", error)
        return recording


def add_terrain_inputs(recording: Recording, inputs: TerrainInputs, settings: LocatorSettings) -> Recording:
    """Return `recording` with `RgbdFrame`s. Raise `SalsError` if the inputs are ambiguous, or fit no sampled frame."""
    selection = SourceSelection(recording, inputs, settings)

    def create_readers() -> Iterator[Callable[[], RgbdFrame]]:
        assembler = FrameAssembler(selection)
        return (partial(assembler.read_frame, *item) for item in enumerate(recording.create_readers()))

    check_sample_frames(create_readers())
    log.info("Terrain inputs: %s", ", ".join(f"{role} {name}" for role, name in selection.source_names.items()))
    return replace(recording, create_readers=create_readers, has_depth=True, auxiliary_files=selection.files)


def check_sample_frames(readers: Iterator[Callable[[], RgbdFrame]]) -> None:
    """Raise the first frame's error unless one of the frames 0, 1, 2, 4, 8 and so on has all its inputs."""
    first_frame = None
    for index, read_frame in enumerate(readers):
        if index.bit_count() <= 1:
            with suppress(SalsError):  # the colour image is unreadable
                if not (frame := read_frame()).error:
                    return
                first_frame = first_frame or frame
    if first_frame:
        raise SalsError(first_frame.error + suggest_mounting(first_frame))


def suggest_mounting(frame: RgbdFrame) -> str:
    """Return a remark with the mounting that the floor indicates, if `frame` lacks one."""
    if MOUNTING_HINT in frame.error and frame.depth is not None and frame.camera:
        with suppress(SalsError):
            height, pitch, roll, _ = estimate_mounting(frame.depth, frame.camera)
            return f" (the floor suggests camera_height={height:.2f} camera_pitch={pitch:.1f} camera_roll={roll:z.1f})"
    return ""


class FrameAssembler:
    """Adds the terrain inputs to the frames of one pass over a recording."""

    def __init__(self, selection: SourceSelection) -> None:
        self._settings = selection.settings
        self._frame_stamps = selection.frame_stamps
        self._read_depth = selection.open_depth_reader()
        self._read_camera = selection.open_camera_reader()
        self._read_poses = selection.open_pose_reader()
        self._stamp_offset = next(iter(self._frame_stamps.values()), 0)

    def read_frame(self, index: int, read_color_frame: FrameReader) -> RgbdFrame:
        """A missing or invalid input does not skip the frame: it becomes the frame's `error`."""
        frame = self._apply_trajectory_stamp(index, read_color_frame())
        result = RgbdFrame(frame.image, frame.stamp, frame.frame_id)
        try:
            depth, depth_stamp = self._read_depth(index, frame)
            if abs(offset := (depth_stamp - frame.stamp) / 1e9) > self._settings.depth_tolerance:
                raise SalsError(
                    f"depth is unmatched: its nearest stamp is {offset:+.2f} s from colour's, "
                    f"and depth_tolerance={self._settings.depth_tolerance:g}"
                )
            check_alignment(get_shape(depth), get_shape(frame.image))
            camera = self._read_camera(frame)
            camera.check_image_shape(get_shape(depth))
            result = replace(result, depth=depth, camera=camera)
            camera_pose, odometry_pose = self._read_poses(index, replace(frame, stamp=depth_stamp))
            camera_pose = camera_pose or get_mounting_pose(self._settings)
        except SalsError as error:
            return replace(result, error=str(error))
        return replace(result, camera_pose=camera_pose, odometry_pose=odometry_pose)

    def _apply_trajectory_stamp(self, index: int, frame: Frame) -> Frame:
        """A frame that the trajectory omits keeps its nominal distance in time to a frame that it lists."""
        if index in self._frame_stamps:
            self._stamp_offset = self._frame_stamps[index] - frame.stamp
        return replace(frame, stamp=frame.stamp + self._stamp_offset)
