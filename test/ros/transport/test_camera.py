"""Camera discovery and QoS matching, through the running nodes."""

import time

import cv2
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2")

from live_graph import (
    CAT_IMAGE,
    CAT_MASK,
    IMAGE_TOPIC,
    FakeCamera,
    restart_node,
    run_graph,
    wait_for_diagnostics,
    wait_for_object,
)
from rclpy.qos import ReliabilityPolicy
from sensor_msgs.msg import CompressedImage, Image

from sals_ros.msg import Object
from sals_ros.ros.client import GraphClient
from sals_ros.ros.conversions.messages import parse_mask, to_jpeg_message
from sals_ros.ros.graph import IGNORE_UNKNOWN_PARAMETER, GraphOptions, describe_graph

pytestmark = [pytest.mark.ros, pytest.mark.slow]


def test_missing_camera_is_reported_and_either_reliability_is_matched(client, nodes):
    other_topic = client.node.create_publisher(Image, "/test_camera/color", 1).topic_name
    expected = f"nothing publishes images on {IMAGE_TOPIC}; live image topics: {other_topic}"
    wait_for_diagnostics(client, "sam_track", lambda status: status["message"] == expected, "the topic warning")
    small_image = cv2.resize(CAT_IMAGE, (320, 240))
    for reliability in (ReliabilityPolicy.BEST_EFFORT, ReliabilityPolicy.RELIABLE):
        with FakeCamera(client, small_image, reliability):
            _, entry = wait_for_object(client, Object.UNKNOWN, min_stamp=time.time_ns())
            assert entry.mask.width == 320
            restart_node(nodes, "sam_track")  # the publisher now predates the subscriber
            wait_for_object(client, Object.UNKNOWN, min_stamp=time.time_ns())


def test_compressed_camera_is_tracked(client, nodes):
    with FakeCamera(client, message_type=CompressedImage, encode=to_jpeg_message):
        _, entry = wait_for_object(client, Object.UNKNOWN)
    assert parse_mask(entry.mask).iou(CAT_MASK) > 0.8


def test_namespaced_graph_discovers_own_camera_and_ignores_global_parameters(client, settings):
    parameters = {"store": settings.store, IGNORE_UNKNOWN_PARAMETER: True, "wheel_radius": 0.1}
    graph = describe_graph("", parameters, GraphOptions(nodes="sam_track,classifier", namespace="robot_1"))
    with (
        GraphClient("/robot_1/sals") as robot_client,
        run_graph(robot_client, graph),
        FakeCamera(client, CAT_IMAGE[:240], topic="/robot_2/camera/camera/color/image_raw"),
        FakeCamera(client, topic="/robot_1/camera/camera/color/image_raw"),
    ):
        _, entry = wait_for_object(robot_client, Object.UNKNOWN)
    assert parse_mask(entry.mask).shape == CAT_IMAGE.shape[:2]
