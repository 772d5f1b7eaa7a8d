"""The camera check of `sals doctor`."""

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2")

from live_graph import (
    IMAGE_TOPIC,
    FakeCamera,
)

pytestmark = [pytest.mark.ros, pytest.mark.slow]


@pytest.fixture
def camera(client):
    with FakeCamera(client):
        yield


def test_doctor_reports_the_camera(camera, sals):
    assert "ok     camera: /test_camera/image gives 640x480" in sals("doctor", "--image-topic", IMAGE_TOPIC)


def test_doctor_lists_the_image_topics_if_the_camera_is_silent(camera, sals, capsys):
    assert sals("doctor", "--image-topic", "/camera", status=1) == "sals: 1 fault found"
    assert f"live image topics: {IMAGE_TOPIC}" in capsys.readouterr().out
