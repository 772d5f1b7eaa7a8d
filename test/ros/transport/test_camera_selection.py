"""Camera selection by topic name. The topic lists follow each driver's sources."""

import pytest

from sals_ros.core.errors import SalsError
from sals_ros.ros.transport.camera_selection import select_camera_topic

REALSENSE = [
    "/camera/camera/color/image_raw",
    "/camera/camera/color/image_raw/compressed",
    "/camera/camera/color/image_raw/compressedDepth",
    "/camera/camera/depth/image_rect_raw",
    "/camera/camera/aligned_depth_to_color/image_raw",
    "/camera/camera/infra1/image_rect_raw",
]
ZED = [
    "/zed/zed_node/rgb/color/rect/image",
    "/zed/zed_node/rgb/color/raw/image",
    "/zed/zed_node/rgb/gray/rect/image",
    "/zed/zed_node/left/color/rect/image",
    "/zed/zed_node/stereo/color/rect/image",
    "/zed/zed_node/depth/depth_registered",
]
ZED_4 = [
    "/zed/zed_node/rgb/image_rect_color",
    "/zed/zed_node/rgb_raw/image_raw_color",
    "/zed/zed_node/right/image_rect_color",
    "/zed/zed_node/confidence/confidence_map",
]
OAK = ["/oak/rgb/image_rect", "/oak/rgb/image_raw", "/oak/stereo/image_raw", "/oak/left/image_raw"]
ORBBEC = ["/camera/color/image_raw", "/camera/depth/image_raw", "/camera/left_ir/image_raw"]
WEBCAM = ["/image_raw", "/image_raw/compressed", "/other/sals/overlay"]


@pytest.mark.parametrize("topics", [REALSENSE, ZED, ZED_4, OAK, ORBBEC, WEBCAM, ["/front/image/compressed"]])
def test_color_stream_of_each_driver_is_selected(topics):
    assert select_camera_topic(topics) == topics[0]


def test_two_cameras_are_rejected_with_both_topics():
    with pytest.raises(SalsError, match=f"2 cameras.*{OAK[0]}, {ZED[0]}"):
        select_camera_topic(ZED + OAK)


@pytest.mark.parametrize("topics", [REALSENSE[3:], OAK[2:3]])
def test_depth_is_never_selected(topics):
    with pytest.raises(SalsError, match="no colour camera"):
        select_camera_topic(topics)


def test_only_camera_in_robot_namespace_is_selected():
    topics = [f"/{robot}{topic}" for robot in ("robot_1", "robot_10") for topic in OAK]
    assert select_camera_topic(topics, "/robot_1") == "/robot_1/oak/rgb/image_rect"
