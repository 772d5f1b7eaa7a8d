"""RMW-specific workarounds and hints."""

import fcntl
import socket

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2")

from sals_ros.ros.transport import middleware


@pytest.mark.parametrize(
    ("rmw", "expected"),
    [("rmw_fastrtps_cpp", "fastdds.xml"), ("rmw_cyclonedds_cpp", "rmem_max"), ("rmw_zenoh_cpp", "rmw_zenohd")],
)
def test_transport_hint_matches_the_rmw(monkeypatch, rmw, expected):
    monkeypatch.setattr(middleware, "get_rmw_implementation_identifier", lambda: rmw)
    assert expected in middleware.get_transport_hint()


def test_another_rmw_gets_no_fast_dds_profile(monkeypatch):
    monkeypatch.setattr(middleware, "get_rmw_implementation_identifier", lambda: "rmw_cyclonedds_cpp")
    monkeypatch.setattr(middleware.os, "environ", {})
    with middleware.prepare_transport(receives_raw_images=False):
        assert middleware.os.environ == {}


@pytest.mark.parametrize(
    ("segment_bytes", "has_owner", "receives_raw_images", "uses_udp"),
    [
        (550_000, True, True, True),
        (67_000_000, True, True, False),
        (67_000_000, False, True, True),
        (67_000_000, True, False, True),
    ],
)
def test_raw_images_use_shared_memory_only_with_a_large_segment_in_use(
    monkeypatch, tmp_path, segment_bytes, has_owner, receives_raw_images, uses_udp
):
    with (tmp_path / "fastrtps_0123456789abcdef").open("wb") as segment:
        segment.truncate(segment_bytes)
    monkeypatch.setattr(middleware, "SHARED_MEMORY_DIRECTORY", tmp_path)
    monkeypatch.setattr(middleware, "get_rmw_implementation_identifier", lambda: "rmw_fastrtps_cpp")
    monkeypatch.setattr(middleware.os, "environ", {})
    with (tmp_path / "fastrtps_0123456789abcdef_el").open("wb") as lock_file:
        fcntl.flock(lock_file, fcntl.LOCK_EX if has_owner else fcntl.LOCK_UN)
        with middleware.prepare_transport(receives_raw_images):
            assert (middleware.PROFILE_VARIABLE in middleware.os.environ) == uses_udp


def test_a_node_waits_until_its_static_peer_resolves(monkeypatch):
    lookups = []

    def resolve_third_lookup(host, port):
        lookups.append(host)
        if len(lookups) < 3:
            raise socket.gaierror

    monkeypatch.setenv("ROS_STATIC_PEERS", "workstation.invalid")
    monkeypatch.setattr(socket, "getaddrinfo", resolve_third_lookup)
    monkeypatch.setattr(middleware, "PEER_RETRY_SECONDS", 0)
    middleware.wait_for_static_peers()
    assert lookups == ["workstation.invalid"] * 3
