"""The files that a recording consists of."""

from pathlib import Path

from sals_ros.io.recording import Recording

BAG_STORAGE_SUFFIXES = {".db3", ".mcap", ".zstd"}


def list_recording_files(recording: Recording) -> list[Path]:
    if recording.files:
        return list(recording.files)
    if recording.path.is_dir():
        return sorted(path for path in recording.path.iterdir() if path.suffix in BAG_STORAGE_SUFFIXES)
    return [recording.path]
