"""docs/reference.md against the running nodes."""

import os
from pathlib import Path

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2")

from full_graph import run_full_graph
from reference import render_reference_page

pytestmark = [pytest.mark.ros, pytest.mark.slow]


@pytest.fixture
def graph(tmp_path_factory, rooms):
    with run_full_graph(tmp_path_factory.mktemp("graph"), rooms) as graph:
        yield graph


def test_reference_page_is_current(graph):
    path = Path(__file__).parents[2] / "docs/reference.md"
    expected = render_reference_page(graph.client.node)
    if os.environ.get("SALS_WRITE_DOCS"):
        path.write_text(expected)
    assert path.read_text() == expected, "run this test with SALS_WRITE_DOCS=1"
