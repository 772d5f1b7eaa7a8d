"""The conventional names of the parts of an RGB-D data set, for finding them in its directory."""

from collections.abc import Collection
from pathlib import Path

from sals_ros.core.errors import SalsError

COLOR_NAMES = ("images", "image", "rgb", "color", "colour")
DEPTH_NAMES = ("depth", "depths")
CAMERA_NAMES = (
    *(f"{stem}.{suffix}" for stem in ("camera", "camera_info", "calibration") for suffix in ("json", "yaml", "yml")),
    *("intrinsics.txt", "intrinsics.json", "camera-intrinsics.txt"),
)
POSE_NAMES = ("poses.txt", "poses.csv", "groundtruth.txt", "trajectory.txt")


def find_entries(directory: Path, names: Collection[str]) -> list[Path]:
    return sorted(path for path in directory.iterdir() if path.name.lower() in names) if directory.is_dir() else []


def find_entry(directory: Path, names: Collection[str], parameter: str) -> Path | None:
    """Return the entry of `directory` that has one of `names`. `parameter` selects one if there are several."""
    entries = find_entries(directory, names)
    if len(entries) > 1:
        raise SalsError(f"{directory} has {' and '.join(path.name for path in entries)}; set {parameter} to one")
    return next(iter(entries), None)


def find_color_directory(directory: Path) -> Path | None:
    """Return the colour subdirectory of a data set that has exactly one, and a depth subdirectory."""
    entries = find_entries(directory, COLOR_NAMES)
    return entries[0] if len(entries) == 1 and entries[0].is_dir() and find_entries(directory, DEPTH_NAMES) else None


def is_tum_layout(directory: Path) -> bool:
    """The TUM RGB-D benchmark lists its frames in these files. Its depth is not in millimetres."""
    return len(find_entries(directory, ("rgb.txt", "depth.txt"))) == 2
