"""The zstd compression that rosbag2 applies to whole storage files or to single messages."""

import logging
import shutil
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path

import zstandard
from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from sals_ros.core.errors import SalsError

log = logging.getLogger(__name__)
MAX_RECORD_BYTES = 2**30
BLOCK_BYTES = 2**20


def decompress_message(data: bytes) -> bytes:
    """Decompress `data` if it is a zstd frame, which a CDR message never is. Corrupt data is returned unchanged."""
    if data[:4] != zstandard.FRAME_HEADER:
        return data
    blocks = []
    with suppress(zstandard.ZstdError), zstandard.ZstdDecompressor().stream_reader(data) as stream:
        for _ in range(MAX_RECORD_BYTES // BLOCK_BYTES):  # the size in the frame header may be corrupt
            blocks.append(stream.read(BLOCK_BYTES))
            if not blocks[-1]:
                return b"".join(blocks)
    return data


class DecompressedFile:
    """A decompressed copy of a storage file, which is deleted with this object.

    The copy is in the user's cache directory, because /tmp is often in memory. It is locked while in use, so a later
    process can identify and delete the copy of a process that was killed.
    """

    def __init__(self, source: Path) -> None:
        root = user_cache_path("sals_ros") / "decompressed_bags"
        try:
            root.mkdir(parents=True, exist_ok=True)
            with FileLock(root.with_suffix(".lock")):
                remove_stale_copies(root)
                directory = Path(tempfile.mkdtemp(dir=root))
                lock = FileLock(directory / "lock", thread_local=False)
                lock.acquire()
            self._remove = weakref.finalize(self, remove_copy, directory, lock)
            self.path = directory / source.stem
            self._decompress(source)
        except OSError as error:
            raise SalsError(f"{source} cannot be decompressed into {root}: {error.strerror}") from error

    def _decompress(self, source: Path) -> None:
        try:
            with zstandard.open(source) as compressed, self.path.open("wb") as output:
                shutil.copyfileobj(compressed, output)
        except zstandard.ZstdError as error:
            log.warning("%s is corrupt; reading the part before the error (%s)", source, error)
        except BaseException:
            self._remove()
            raise


def remove_copy(directory: Path, lock: FileLock) -> None:
    shutil.rmtree(directory, ignore_errors=True)
    lock.release()


def remove_stale_copies(root: Path) -> None:
    for lock_path in root.glob("*/lock"):
        with suppress(Timeout, FileNotFoundError), FileLock(lock_path, blocking=False):
            shutil.rmtree(lock_path.parent, ignore_errors=True)
