"""The record of which files in an output directory a command wrote, and with what content."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sals_ros.core.errors import SalsError
from sals_ros.core.files import write_atomically

MANIFEST_NAME = ".sals-manifest.jsonl"


class ManifestEntry(NamedTuple):
    command: str
    digests: list[str]  # SHA-256; two for an appended file, since a kill can precede the last append
    is_legacy: bool = False  # recognised by its format, so it may contain edits


def compute_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_contained_path(name: str) -> bool:
    """Return whether `name` is a normalised relative path without `..`."""
    return "\0" not in name and not {"", ".", ".."} & set(name.split("/"))


class Manifest:
    """An append-only journal of entries by relative path. The last line for a path is the valid one."""

    def __init__(self, directory: Path) -> None:
        self._path = directory / MANIFEST_NAME
        self._is_modified = False
        self.entries: dict[str, ManifestEntry] = {}
        if self._path.is_symlink():
            raise SalsError(f"{self._path} is a symbolic link; remove it or choose another output directory")
        for line in self._path.read_bytes().splitlines() if self._path.exists() else ():
            with suppress(ValueError, TypeError, KeyError):  # an invalid line grants no ownership
                fields = json.loads(line)
                if is_contained_path(name := str(fields["path"])):
                    self.entries[name] = ManifestEntry(fields["command"], list(fields["digests"]), fields["is_legacy"])

    def record_entry(self, name: str, entry: ManifestEntry) -> None:
        """Call this before the file changes, so that a kill cannot leave an unrecorded file."""
        if not self._is_modified:
            self._rewrite_file()  # drops a truncated last line
            self._is_modified = True
        self.entries[name] = entry
        with self._path.open("ab") as file:
            file.write(self._encode_entry(name))

    def compact_file(self) -> None:
        """Drop superseded lines and the entries of deleted files."""
        if self._is_modified:
            prefix = f"{self._path.parent}/"
            self.entries = {name: entry for name, entry in self.entries.items() if os.path.lexists(prefix + name)}
            self._rewrite_file()

    def _rewrite_file(self) -> None:
        write_atomically(self._path, b"".join(map(self._encode_entry, self.entries)))

    def _encode_entry(self, name: str) -> bytes:
        return json.dumps({"path": name} | self.entries[name]._asdict()).encode() + b"\n"
