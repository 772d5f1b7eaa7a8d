"""The files of an annotation's output directory."""

import glob
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path

from sals_ros.annotation.export import OVERLAY_NAME, escape_directory_name
from sals_ros.annotation.storage.unrecorded import TABLE_FILES, find_annotation_files
from sals_ros.io.outputs.directory import OutputDirectory, match_names, open_output_directory
from sals_ros.io.recording import Recording
from sals_ros.io.recording_files import list_recording_files

FRAME_INDEX = "[0-9]" * 6
EXPORT_PATTERNS = (*TABLE_FILES, OVERLAY_NAME, "crops/*", "images/*", "labels/*")


def open_annotation_directory(
    output_directory: Path, recording: Recording, inputs: Iterable[Path]
) -> AbstractContextManager[OutputDirectory]:
    source = glob.escape(escape_directory_name(recording.path.resolve().stem))
    patterns = [
        *TABLE_FILES,
        OVERLAY_NAME,
        f"images/{FRAME_INDEX}.jpg",
        f"labels/{FRAME_INDEX}.png",
        *list_numbered_files(output_directory, f"crops/*/{source}/{FRAME_INDEX}_*.jpg"),
        *list_numbered_files(output_directory, "questions/*.jpg"),
    ]
    return open_output_directory(
        output_directory, "annotate", patterns, [*list_recording_files(recording), *inputs], find_annotation_files
    )


def list_numbered_files(directory: Path, pattern: str) -> list[str]:
    """Return the escaped matches of `pattern` whose stems end in an id, unlike `000001_2_fixed` or `1 copy`."""
    names = match_names(directory, pattern)
    return [glob.escape(name) for name in names if Path(name).stem.replace("_", "", 1).isdecimal()]
