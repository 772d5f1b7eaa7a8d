"""Selection of the raw or the rectified camera model."""

from types import SimpleNamespace

import pytest

from sals_ros.core.errors import SalsError
from sals_ros.mapping.camera_model import CameraModel
from sals_ros.mapping.rectification import select_camera_model


def make_camera_info(k1):
    return SimpleNamespace(
        height=480,
        width=640,
        k=[525, 0, 320, 0, 525, 240, 0, 0, 1],
        p=[525, 0, 320, 0, 0, 525, 240, 0, 0, 0, 1, 0],
        d=[k1, 0, 0, 0, 0],
        distortion_model="plumb_bob",
        binning_x=0,
        binning_y=0,
        roi=SimpleNamespace(width=0, height=0, x_offset=0, y_offset=0),
    )


@pytest.mark.parametrize(
    ("setting", "image_topic", "is_rectified"),
    [
        ("auto", "/oak/rgb/image_rect", True),
        ("auto", "/camera/color/image_rect_raw/compressed", True),
        ("auto", "/zed/rgb/color/rect/image", True),
        ("auto", "/director/color/image_raw", False),
        ("auto", "/camera/image_color", False),
        ("true", "/camera/image_raw", True),
        ("false", "", False),
    ],
)
def test_image_topic_or_setting_selects_model(setting, image_topic, is_rectified):
    camera_info = make_camera_info(-0.2)
    assert select_camera_model(camera_info, setting, image_topic) == CameraModel.from_info(camera_info, is_rectified)


@pytest.mark.parametrize("image_topic", ["", "/camera/image", "/rect/image_raw"])
def test_undetermined_rectification_is_rejected_with_significant_distortion(image_topic):
    with pytest.raises(SalsError, match="set rectified"):
        select_camera_model(make_camera_info(-0.2), "auto", image_topic)


def test_undetermined_rectification_is_accepted_with_negligible_distortion():
    assert select_camera_model(make_camera_info(0.001), "auto", "").focal_length == (525, 525)
