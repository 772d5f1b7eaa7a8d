"""Output directories, in which a command replaces only the files that it wrote and that are unchanged since."""

import fcntl
import fnmatch
import glob
import hashlib
import itertools
import logging
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from sals_ros.core.errors import SalsError
from sals_ros.io.outputs.manifest import Manifest, ManifestEntry, compute_digest

log = logging.getLogger(__name__)
STAGING_NAME = ".sals-staging"
BACKUP_NAME = "backup"


def match_names(directory: Path, pattern: str) -> list[str]:
    """Return relative paths, without hidden files. Unlike `Path.glob` of Python 3.12, a literal needs no scan."""
    return glob.glob(pattern, root_dir=directory, recursive=True)  # noqa: PTH207


class OutputDirectory:
    """The files of one command in one directory. A `name` is a path relative to `path`. See `open_output_directory`."""

    def __init__(self, path: Path, command: str, manifest: Manifest, inputs: Iterable[Path]) -> None:
        self.path = path
        self.backup_count = 0
        self._command = command
        self._manifest = manifest
        self._root = path.resolve()
        self._inputs = {Path(os.path.realpath(file)) for file in inputs}

    def find_conflict(self, name: str) -> str | None:
        """Return why `name` may not be written, or None if it is absent or this command's unchanged file."""
        if conflict := self._find_parent_conflict(name):
            return conflict
        target = self._root / name
        if not os.path.lexists(target):
            return None
        entry = self._manifest.entries.get(name)
        if self.is_input(name):
            reason = "is an input"
        elif entry is None:
            reason = f"is not recorded as an output of `sals {self._command}`"
        elif entry.command != self._command:
            reason = f"is an output of `sals {entry.command}`"
        elif target.is_symlink() or not target.is_file() or compute_digest(target) not in entry.digests:
            reason = "has been changed"
        else:
            return None
        return f"{self.path / name} {reason} and would be overwritten"

    def is_input(self, name: str) -> bool:
        return self._root / name in self._inputs

    def check_writable(self, names: Iterable[str]) -> None:
        if conflicts := list(dict.fromkeys(filter(None, map(self.find_conflict, names)))):
            others = f" ({len(conflicts) - 1} more paths conflict)" if len(conflicts) > 1 else ""
            raise SalsError(f"{conflicts[0]}{others}; move it or choose another output directory")

    def remove_files(self, patterns: Iterable[str]) -> None:
        """Remove this command's unchanged files that match `patterns`, and the directories that this empties."""
        directories: set[Path] = set()
        for pattern in patterns:
            for name in fnmatch.filter(self._manifest.entries, pattern):
                if self.find_conflict(name) is None and self._remove_file(name):
                    directories.update(Path(name).parents[:-1])
        for directory in sorted(directories, reverse=True):
            with suppress(OSError):
                (self.path / directory).rmdir()

    def back_up_file(self, name: str) -> Path:
        """Move `name` to an unused path under the backup directory, and return that path."""
        if conflict := self._find_parent_conflict(f"{BACKUP_NAME}/{name}"):
            raise SalsError(f"{conflict}; move it or choose another output directory")
        first = self.path / BACKUP_NAME / name
        numbered = (first.with_stem(f"{first.stem}.{number}") for number in itertools.count(1))
        target = next(path for path in itertools.chain([first], numbered) if not os.path.lexists(path))
        target.parent.mkdir(parents=True, exist_ok=True)
        return (self.path / name).rename(target)

    def write_file(self, name: str, write: Callable[[Path], object]) -> None:
        """Call `write` with a temporary path, and then move that file to `name`."""
        staged = self._create_staging_root() / f"file{Path(name).suffix}"
        write(staged)
        self._publish_file(staged, name)

    @contextmanager
    def open_appender(self, name: str) -> Iterator[Callable[[bytes], None]]:
        """Create `name` and yield a function that appends to it. Other processes see each append at once."""
        self.write_file(name, Path.touch)
        checksum = hashlib.sha256()

        def append_bytes(content: bytes) -> None:
            previous_digest = checksum.hexdigest()
            checksum.update(content)
            self._manifest.record_entry(name, ManifestEntry(self._command, [previous_digest, checksum.hexdigest()]))
            file.write(content)
            file.flush()

        with (self.path / name).open("ab") as file:
            yield append_bytes

    @contextmanager
    def stage_files(self, stale_patterns: Sequence[str] = (), keep_partial: bool = False) -> Iterator[Path]:
        """Yield an empty directory, whose files move into the output directory when the block ends.

        Earlier outputs that match `stale_patterns` are removed then. After an exception nothing changes, unless
        `keep_partial` is set.
        """
        staging = Path(tempfile.mkdtemp(dir=self._create_staging_root()))
        is_complete = False
        try:
            yield staging
            is_complete = True
        finally:
            if is_complete or keep_partial:
                self._publish_directory(staging, stale_patterns)

    def adopt_legacy_files(self, names: Iterable[str]) -> list[str]:
        """Treat the unrecorded files among `names` as replaceable after a backup. Return them, not yet journalled."""
        adopted = []
        for name in names:
            target = self.path / name
            if name not in self._manifest.entries and target.is_file():
                self._manifest.entries[name] = ManifestEntry(self._command, [compute_digest(target)], is_legacy=True)
                adopted.append(name)
        return adopted

    def _find_parent_conflict(self, name: str) -> str | None:
        while name := name.rpartition("/")[0]:
            parent = self._root / name
            if parent.is_symlink():
                return f"{self.path / name} is a symbolic link, and outputs are not written through links"
            if parent.is_file():
                return f"{self.path / name} is a file, and a directory of that name is needed"
        return None

    def _create_staging_root(self) -> Path:
        root = self.path / STAGING_NAME
        root.mkdir(exist_ok=True)
        return root

    def _remove_file(self, name: str) -> bool:
        """Remove `name`, which has no conflict, and return whether it existed."""
        if not os.path.lexists(target := self._root / name):
            return False
        if self._manifest.entries[name].is_legacy:
            self.back_up_file(name)
            self.backup_count += 1
        else:
            target.unlink()
        return True

    def _publish_directory(self, staging: Path, stale_patterns: Sequence[str]) -> None:
        names = sorted(match_names(staging, "**"))
        file_names = [name for name in names if (staging / name).is_file()]
        self.check_writable(file_names)
        self.remove_files(stale_patterns)
        for name in file_names:
            self._publish_file(staging / name, name)
        for name in set(names).difference(file_names):
            (self.path / name).mkdir(parents=True, exist_ok=True)

    def _publish_file(self, staged: Path, name: str) -> None:
        self.check_writable([name])
        self._remove_file(name)
        self._manifest.record_entry(name, ManifestEntry(self._command, [compute_digest(staged)]))
        target = self.path / name
        target.parent.mkdir(parents=True, exist_ok=True)
        staged.rename(target)


@contextmanager
def lock_directory(path: Path) -> Iterator[None]:
    """Create `path` and lock it against other commands. Directories created here are removed if they stay empty."""
    created = [directory for directory in (path, *path.parents) if not os.path.lexists(directory)]
    if os.path.lexists(path) and not path.is_dir():
        raise SalsError(f"{path} is not a directory; choose another output directory")
    path.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        descriptor = os.open(path, os.O_RDONLY)
        stack.callback(os.close, descriptor)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SalsError(f"another `sals` command is writing to {path}") from None
        try:
            yield
        finally:
            for directory in created:
                with suppress(OSError):
                    directory.rmdir()


@contextmanager
def open_output_directory(
    path: Path,
    command: str,
    patterns: Iterable[str],
    inputs: Iterable[Path] = (),
    find_legacy_files: Callable[[Path], Iterable[str]] | None = None,
) -> Iterator[OutputDirectory]:
    """Lock `path` for `command`, and raise at once if a file that matches the glob `patterns` may not be replaced.

    `inputs` are the files that the command reads. `find_legacy_files` lists the command's outputs in a directory
    that has no manifest for it, as release 0.3 left them.
    """
    with lock_directory(path):
        if not os.access(path, os.W_OK):
            raise SalsError(f"{path} is not writable; choose another output directory")
        manifest = Manifest(path)
        outputs = OutputDirectory(path, command, manifest, inputs)
        adopted = []
        if find_legacy_files and all(entry.command != command for entry in manifest.entries.values()):
            adopted = outputs.adopt_legacy_files(find_legacy_files(path))
        # A pattern without a match is checked itself, for its parent directories.
        outputs.check_writable(name for pattern in patterns for name in match_names(path, pattern) or [pattern])
        staging_root = path / STAGING_NAME
        if staging_root.is_symlink():
            raise SalsError(f"{staging_root} is a symbolic link; remove it or choose another output directory")
        shutil.rmtree(staging_root, ignore_errors=True)  # left by a killed command
        for name in adopted:
            manifest.record_entry(name, manifest.entries[name])
        try:
            yield outputs
        finally:
            shutil.rmtree(staging_root, ignore_errors=True)
            manifest.compact_file()
            if outputs.backup_count:
                log.warning("Moved %d earlier output file(s) to %s", outputs.backup_count, path / BACKUP_NAME)
