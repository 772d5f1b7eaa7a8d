"""A directory of depth images, and their pairing with the frames of a recording."""

import bisect
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sals_ros.core.errors import SalsError, add_error_context
from sals_ros.core.frame import check_size, get_shape
from sals_ros.io.file_stamps import parse_stamps
from sals_ros.io.image_files import read_pixels
from sals_ros.io.image_paths import list_images, sort_images
from sals_ros.io.label_pairs import index_files, strip_role_words
from sals_ros.io.recording import Recording


def read_depth_pixels(path: Path) -> np.ndarray:
    """Return the stored values of an image or of a NumPy `.npy` file."""
    if path.suffix != ".npy":
        return read_pixels(path)[0]
    try:
        pixels = np.load(path, mmap_mode="r", allow_pickle=False).squeeze()
    except (OSError, ValueError, EOFError) as error:
        raise SalsError(f"{path} is not a NumPy array of numbers") from error
    with add_error_context(path):
        check_size(*get_shape(np.atleast_2d(pixels)))
    return np.array(pixels)


class DepthFiles:
    """Pairs by the timestamps in the names, else by stem, else in order with a video of as many frames."""

    def __init__(self, directory: Path, recording: Recording) -> None:
        if not directory.exists():
            raise SalsError(f"{directory} does not exist")
        self.files = list_depth_files(directory)
        self._directory = directory
        self._stamps = parse_stamps([file.stem for file in self.files]) or []
        self._files_by_index: dict[int, Path] = {}
        if not (self._stamps and (recording.bag or (recording.stems and parse_stamps(recording.stems)))):
            self._stamps = []
            self._files_by_index = pair_files(self.files, recording)

    def find_file(self, frame_index: int, stamp: int) -> tuple[Path, int]:
        """Return the file of a frame and its stamp, which is the frame's unless the names are timestamps."""
        if self._stamps:
            index = bisect.bisect_left(self._stamps, stamp)
            neighbors = range(max(index - 1, 0), min(index + 1, len(self._stamps)))
            index = min(neighbors, key=lambda neighbor: abs(self._stamps[neighbor] - stamp))
            return self.files[index], self._stamps[index]
        if frame_index not in self._files_by_index:
            raise SalsError(f"{self._directory} has no depth image for this frame")
        return self._files_by_index[frame_index], stamp


def list_depth_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = sort_images(path.glob("[!.]*.npy")) or list_images(path)
    if not files:
        raise SalsError(f"{path} holds no depth images; expected 16-bit PNG, TIFF or .npy files")
    return files


def pair_files(files: Sequence[Path], recording: Recording) -> dict[int, Path]:
    """Return the depth file of each frame index that has one."""
    if len(files) == recording.frame_count and (len(files) == 1 or not recording.stems):
        return dict(enumerate(files))
    for get_key in (str, strip_role_words):
        files_by_key = index_files(files, get_key)
        keys = map(get_key, recording.stems)
        if pairs := {index: files_by_key[key] for index, key in enumerate(keys) if key in files_by_key}:
            return pairs
    raise SalsError(
        f"the {len(files)} depth images in {files[0].parent} cannot be paired with the {recording.frame_count} frames "
        f"of {recording.path}; give each the stem of its colour image, or name both by their timestamps"
    )
