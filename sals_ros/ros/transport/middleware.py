"""Workarounds and hints that depend on the RMW implementation in use."""

import fcntl
import logging
import os
import socket
import time
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path

import rclpy
from rclpy.utilities import get_rmw_implementation_identifier

from sals_ros.core.settings import CONFIG_DIRECTORY
from sals_ros.ros.transport.dead_ports import lock_dead_ports

logger = logging.getLogger(__name__)
PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
# Fast DDS 3, from Kilted on, renamed its package and this variable.
PROFILE_VARIABLE = PROFILE_VARIABLES[
    any((prefix / "share/fastdds").is_dir() for prefix in Path(rclpy.__file__).parents)
]
PEER_RETRY_SECONDS = 1.0
SHARED_MEMORY_DIRECTORY = Path("/dev/shm")
MIN_IMAGE_SEGMENT_BYTES = 8_000_000  # the default segment has 512 kB, and that of fastdds.xml 64 MB
UDP_BUFFER_HINT = "raise the UDP receive buffer: sudo sysctl -w net.core.rmem_max=8388608"


def uses_rmw(vendor: str) -> bool:
    return vendor in get_rmw_implementation_identifier()


def get_transport_hint() -> str:
    """Return the fix for image messages that are lost in transport."""
    if uses_rmw("fastrtps"):
        profile_path = (CONFIG_DIRECTORY / "fastdds.xml").resolve()
        return f"{UDP_BUFFER_HINT}, or start the camera and these nodes with {PROFILE_VARIABLE}={profile_path}"
    if uses_rmw("cyclonedds"):
        return f"{UDP_BUFFER_HINT} net.core.rmem_default=8388608"
    if uses_rmw("zenoh"):
        return "check that a router is running (ros2 run rmw_zenoh_cpp rmw_zenohd), or use the compressed topic"
    return "use its compressed topic"


def prepare_transport(receives_raw_images: bool) -> AbstractContextManager[None]:
    """Apply the workarounds for the RMW in use. Create and run the node inside the returned context."""
    if not uses_rmw("zenoh"):
        wait_for_static_peers()
    if not uses_rmw("fastrtps"):
        return nullcontext()
    uses_shared_memory = receives_raw_images and has_image_segment()
    if not uses_shared_memory and not any(name in os.environ for name in PROFILE_VARIABLES):
        os.environ[PROFILE_VARIABLE] = str(CONFIG_DIRECTORY / "fastdds_udp.xml")
    return lock_dead_ports()


def has_image_segment() -> bool:
    """Return whether a running process, presumably the camera, has a shared-memory segment that holds raw frames."""
    for path in SHARED_MEMORY_DIRECTORY.glob("fast*_*"):
        with suppress(OSError):  # its process has just exited
            if path.stat().st_size >= MIN_IMAGE_SEGMENT_BYTES and has_owner(path):
                return True
    return False


def has_owner(segment_path: Path) -> bool:
    """Return whether the segment's lock file is held. A killed process leaves both files behind."""
    with Path(f"{segment_path}_el").open("rb") as lock_file:
        try:
            fcntl.flock(lock_file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def wait_for_static_peers() -> None:
    """Block until each host in `ROS_STATIC_PEERS` resolves. DDS cannot create a participant before that."""
    for peer in os.environ.get("ROS_STATIC_PEERS", "").replace(";", " ").split():
        if not is_resolvable(peer):
            logger.warning("ROS_STATIC_PEERS: '%s' does not resolve; waiting until it does", peer)
            while not is_resolvable(peer):
                time.sleep(PEER_RETRY_SECONDS)


def is_resolvable(peer: str) -> bool:
    host = peer.partition(":")[0] if peer.count(":") == 1 else peer  # Cyclone DDS accepts HOST:PORT
    try:
        socket.getaddrinfo(host, None)
    except socket.gaierror:
        return False
    return True
