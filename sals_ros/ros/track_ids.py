"""Track ids that no earlier run of the tracker has used."""

import time
from collections.abc import Iterator
from contextlib import suppress

from filelock import FileLock
from platformdirs import user_state_path

from sals_ros.core.errors import SalsError
from sals_ros.core.files import write_atomically

ID_BLOCK_SIZE = 1000


def generate_persistent_ids() -> Iterator[int]:
    """Yield ids from blocks that are reserved on disk and start no lower than the Unix time in milliseconds.

    The file covers a robot whose clock restarts at boot; the clock covers a new container or another host.
    """
    block_start = 0
    while True:
        block_start = max(block_start + ID_BLOCK_SIZE, time.time_ns() // 10**6)
        with suppress(OSError, SalsError):  # a full or read-only disk must not stop the tracker
            counter_path = user_state_path("sals_ros", ensure_exists=True) / "next_track_id"
            with FileLock(f"{counter_path}.lock"):
                with suppress(FileNotFoundError, ValueError):
                    block_start = max(block_start, int(counter_path.read_text()))
                write_atomically(counter_path, str(block_start + ID_BLOCK_SIZE).encode())
        yield from range(block_start + 1, block_start + ID_BLOCK_SIZE)
