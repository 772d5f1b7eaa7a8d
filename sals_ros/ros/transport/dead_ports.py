"""Prevents a respawned node from reusing the shared-memory port of a killed process.

Fast DDS assigns a new process the first free port, and recreates a port whose owner is dead. If the owner died between
two messages, running publishers do not detect it and keep writing to the old port, so the new node receives nothing.
"""

import fcntl
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

MAPPED_PORT_PATTERN = rb"(/dev/shm/fast[a-z]+_port\d+)( \(deleted\))?"


@contextmanager
def lock_dead_ports() -> Iterator[None]:
    """Lock the ports that have writers but no owner. Fast DDS logs them as busy and selects the next port."""
    mapped_ports: set[tuple[bytes, bytes]] = set()
    for maps_path in Path("/proc").glob("[0-9]*/maps"):
        with suppress(OSError):  # another user's process, or one that has just exited
            mapped_ports.update(re.findall(MAPPED_PORT_PATTERN, maps_path.read_bytes()))
    with ExitStack() as locks:
        for port_path, deleted_suffix in mapped_ports:
            with suppress(OSError):  # the owner is alive, or exited cleanly
                # The first process to open a dead port deletes it and its lock file, which must then be recreated.
                lock_path = Path(f"{port_path.decode()}_el")
                lock_file = locks.enter_context(lock_path.open("ab" if deleted_suffix else "rb"))
                fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
