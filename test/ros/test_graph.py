"""Namespaces and topic resolution in the graph description."""

import pytest

from sals_ros.core.errors import SalsError
from sals_ros.ros.graph import GraphOptions, describe_graph, join_namespaces, list_mask_sources


@pytest.mark.parametrize(
    ("pushed", "argument", "expected"),
    [("", "", ""), ("/a", "", "/a"), ("", "a", "/a"), ("/a", "a", "/a"), ("/ba", "a", "/ba/a"), ("/a", "/b", "/b")],
)
def test_pushed_and_given_namespaces_are_joined(pushed, argument, expected):
    assert join_namespaces(pushed, argument) == expected


@pytest.mark.parametrize(
    ("topic", "nodes", "expected"),
    [
        ("camera/image", "", "image:=/robot/camera/image"),
        ("/camera/image", "", "image:=/camera/image"),
        ("", "workstation", "image:=/robot/sals/link/camera/compressed"),
    ],
)
def test_topics_resolve_in_the_robot_namespace(topic, nodes, expected):
    tracker = describe_graph(topic, {}, GraphOptions(namespace="robot", nodes=nodes))[0]
    assert tracker.arguments == ["-r", "__ns:=/robot/sals", "-r", expected]


@pytest.mark.parametrize(("nodes", "expected"), [("", True), ("workstation", True), ("robot", False)])
def test_finder_runs_with_the_models(nodes, expected):
    assert ("finder" in [spec.name for spec in describe_graph("", {}, GraphOptions(nodes=nodes))]) == expected


def test_fusion_adds_a_mask_source():
    assert list_mask_sources("a=/a,b=/b", "b, a", "fused") == ["a", "b", "fused"]


@pytest.mark.parametrize(
    ("sensors", "fused_sensors", "terrain_sensor", "cause"),
    [
        ("a=/a,b=/b", "a", "", "at least two of the sensors a, b"),
        ("a=/a,b=/b", "a,c", "", "at least two of the sensors a, b"),
        ("a=/a,fused=/b", "a,fused", "", "would share its topics"),
        ("a=/a,b=/b", "", "fused", "terrain_sensor='fused' has no mask"),
    ],
)
def test_invalid_mask_sources_are_refused(sensors, fused_sensors, terrain_sensor, cause):
    with pytest.raises(SalsError, match=cause):
        list_mask_sources(sensors, fused_sensors, terrain_sensor)
