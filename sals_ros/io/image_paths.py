"""Listing, ordering and reading of image files."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from sals_ros.core.errors import SalsError
from sals_ros.io.file_stamps import get_sequence_name, parse_stamps
from sals_ros.io.image_files import read_pixels
from sals_ros.io.message_decoding import to_rgb

log = logging.getLogger(__name__)
SUFFIXES = {
    *(".avif", ".bmp", ".gif", ".heic", ".heif", ".hif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg"),
    *(".pbm", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"),
}
UNSUPPORTED_SUFFIXES = {
    *(".arw", ".cr2", ".cr3", ".dcm", ".dng", ".exr", ".hdr", ".ico", ".jxl", ".nef", ".orf", ".pam", ".pcx"),
    *(".pfm", ".psd", ".qoi", ".raf", ".raw", ".rw2", ".svg", ".tga", ".xcf"),
}


def read_image(path: Path) -> np.ndarray:
    """Return the upright image as HxWx3 RGB uint8."""
    return to_rgb(*read_pixels(path))


def get_natural_sort_key(path: Path) -> list[tuple[int, str]]:
    """Return a key that sorts digit runs numerically: frame2 before frame10."""
    return [(int(part), "") if part.isdecimal() else (-1, part) for part in re.split(r"(\d+)", str(path))]


def sort_images(paths: Iterable[Path]) -> list[Path]:
    """Sort `paths` in natural order, and the files of each timestamped sequence by time."""
    ordered = sorted(paths, key=get_natural_sort_key)
    sequences = defaultdict(list)
    for index, path in enumerate(ordered):
        sequences[path.parent, get_sequence_name(path.stem)].append(index)
    for indices in sequences.values():
        files = [ordered[index] for index in indices]
        if stamps := parse_stamps([file.stem for file in files]):
            for index, (_, file) in zip(indices, sorted(zip(stamps, files, strict=True)), strict=True):
                ordered[index] = file
    return ordered


def list_files(directory: Path, recursive: bool, visited: set[Path]) -> Iterator[Path]:
    """Yield the files that are not hidden. Symlinks are followed, except into `visited` or to an ancestor."""
    resolved = directory.resolve()
    visited.add(resolved)
    for path in sorted(directory.iterdir(), key=lambda path: (path.is_symlink(), path)):
        if path.name.startswith("."):
            continue
        if not path.is_dir():
            yield path
        elif recursive and path.resolve() not in visited and not resolved.is_relative_to(path.resolve()):
            yield from list_files(path, recursive, visited)


def list_images(directory: Path, recursive: bool = False) -> list[Path]:
    """Return the image files in sequence order, without hidden files such as macOS's `._` metadata.

    A broken symlink is included, so that reading it reports the error.
    """
    files = list(list_files(directory, recursive, set()))
    if unsupported := [file for file in files if file.suffix.lower() in UNSUPPORTED_SUFFIXES]:
        log.warning("Skipping %d file(s) in an unsupported image format, such as %s", len(unsupported), unsupported[0])
    images = (file for file in files if file.suffix.lower() in SUFFIXES)
    return sort_images(file for file in images if file.is_file() or not file.exists())


def find_images(paths: Iterable[str | Path]) -> list[str]:
    """Expand the directories in `paths` recursively into their images. File paths are returned verbatim."""
    image_paths: list[str] = []
    for argument in paths:
        path = Path(argument)
        if not path.exists():
            raise SalsError(f"{argument} does not exist")
        files = list_images(path, recursive=True) if path.is_dir() else [argument]
        if not files:
            raise SalsError(f"{argument} holds no images ({', '.join(sorted(SUFFIXES))})")
        image_paths += map(str, files)
    return image_paths
