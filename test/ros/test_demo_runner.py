"""`sals demo`, end to end."""

import re

import cv2
import pytest

from sals_ros import TerrainInputs, open_recording

pytest.importorskip("rclpy", reason="needs ROS 2")

pytestmark = [pytest.mark.ros, pytest.mark.slow]


def test_demo_learns_three_surfaces_and_stops_for_two_hazards(sals, tmp_path):
    output = sals("demo", "--out", "demo")
    for surface in ("brick", "grass", "gravel"):
        assert f"told '{surface}'" in output
    assert "sals up" in output
    assert sum(map(int, re.findall(r"(\d+) wrong", output))) <= 3
    percentages = [int(value) for value in re.findall(r"(\d+)% of the second lap's pixels", output)]
    assert len(percentages) == 2
    assert min(percentages) > 80
    assert " 0 of the colour sensor's answers changed" in output
    assert cv2.VideoCapture(str(tmp_path / "demo/overlay.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) > 60
    assert re.search(
        r"walks on 'gravel'.*stopped for a box.*#.*walks.*stopped for an unknown surface", output, re.DOTALL
    )
    assert cv2.VideoCapture(str(tmp_path / "demo/terrain.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) > 20
    assert cv2.imread(str(tmp_path / "demo/terrain.jpg")) is not None
    assert not open_recording(tmp_path / "demo/course", terrain=TerrainInputs()).read_first_frame().error
    assert not (tmp_path / "data").exists()
