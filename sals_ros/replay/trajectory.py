"""A trajectory file, matched to the frames of a recording."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path, PureWindowsPath

from sals_ros.core.errors import SalsError, add_error_context
from sals_ros.io.file_stamps import parse_stamps
from sals_ros.io.image_paths import SUFFIXES
from sals_ros.io.label_pairs import strip_role_words
from sals_ros.io.pose_files import TUM_COLUMNS, PoseRow, read_pose_rows
from sals_ros.io.recording import Recording
from sals_ros.mapping.pose import Pose, PoseBuffer


class Trajectory:
    """Matches by name, else by timestamp if the frames have their own, else in order if the counts are equal.

    `frame_stamps` has the file's timestamps by frame index, for frames that have none of their own.
    """

    def __init__(self, path: Path, recording: Recording) -> None:
        rows = read_pose_rows(path)
        self.path = path
        self.poses = list(map(parse_row_pose, rows))
        self.frame_stamps: dict[int, int] = {}
        self._buffer = PoseBuffer(len(rows))
        has_own_stamps = bool(recording.bag or (recording.stems and parse_stamps(recording.stems)))
        key_count = len(rows[0].keys)
        is_timed = key_count > 0 and has_own_stamps
        self._row_indices = {} if is_timed and key_count == 1 else match_names(rows, recording.stems)
        has_stamps = key_count > bool(self._row_indices)
        if is_timed and not self._row_indices:
            for stamp, pose in sorted(zip(map(PoseRow.parse_stamp, rows), self.poses, strict=True), key=lambda x: x[0]):
                self._buffer.add_pose(stamp, pose)
            return
        if not self._row_indices:
            if len(rows) != recording.frame_count:
                raise SalsError(
                    f"{path} has {len(rows)} poses for the {recording.frame_count} frames of {recording.path}; "
                    "start each line with the name of its image, or name the images by their timestamps"
                )
            self._row_indices = dict(enumerate(range(len(rows))))
        if has_stamps and not has_own_stamps:
            matched_rows = [rows[index] for index in self._row_indices.values()]
            check_stamp_order(matched_rows)
            self.frame_stamps = dict(zip(self._row_indices, map(PoseRow.parse_stamp, matched_rows), strict=True))

    def get_pose(self, frame_index: int, stamp: int) -> Pose:
        with add_error_context(self.path):
            if not self._row_indices:
                return self._buffer.get_pose(stamp)
            if frame_index not in self._row_indices:
                raise SalsError("there is no pose for this frame")
            return self.poses[self._row_indices[frame_index]]


def parse_row_pose(row: PoseRow) -> Pose:
    if len(row.values) != len(TUM_COLUMNS):
        matrix = row.parse_matrix()
        return Pose(matrix[:, :3], matrix[:, 3])
    with add_error_context(row.location):
        return Pose.from_quaternion(row.values[:3], row.values[3:])


def get_name_key(name: str) -> str:
    """Ignore a directory, an image suffix, role words, and the leading zeros that spreadsheets remove."""
    path = PureWindowsPath(name)
    stem = strip_role_words(path.stem if path.suffix.lower() in SUFFIXES else path.name)
    return stem.lstrip("0") if stem.isdecimal() else stem


def match_names(rows: Sequence[PoseRow], stems: Sequence[str]) -> dict[int, int]:
    """Return the row index of each frame index that the first cell of a row names."""
    frame_keys = {get_name_key(stem): index for index, stem in enumerate(stems)}
    row_indices: dict[int, int] = {}
    for row_index, row in enumerate(rows):
        if row.keys and (frame_index := frame_keys.get(get_name_key(row.keys[0]))) is not None:
            if frame_index in row_indices:
                raise SalsError(f"{row.location}: '{row.keys[0]}' has a pose already")
            row_indices[frame_index] = row_index
    # A few timestamps, such as 0 and 1, can equal a stem by chance.
    return dict(sorted(row_indices.items())) if 2 * len(row_indices) > min(len(rows), len(stems)) else {}


def check_stamp_order(rows: Sequence[PoseRow]) -> None:
    for previous, row in pairwise(rows):
        if row.parse_stamp() <= previous.parse_stamp():
            raise SalsError(f"{row.location}: timestamp {row.keys[-1]} is not after the previous frame's")
