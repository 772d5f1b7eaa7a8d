"""The robot-side program of test_tether.py: publishes colour and depth, and prints each terrain message."""

import time

from depth_robot import CAMERA_INFO, to_single_channel_message
from live_graph import FakeCamera
from rclpy.qos import qos_profile_sensor_data
from scenes import SHAPE, load_photo, render_plane_depth
from sensor_msgs.msg import CameraInfo, Image

from sals_ros.core.frame import resize_image
from sals_ros.msg import Terrain
from sals_ros.ros.client import GraphClient
from sals_ros.ros.conversions.messages import to_image_message

DEPTH = render_plane_depth(50)[::4, ::4].copy()
IMAGE = resize_image(load_photo("gravel"), SHAPE[1] // 2, SHAPE[0] // 2)


def print_terrain(terrain):
    print(time.time(), terrain.walkable, terrain.reason, flush=True)


with GraphClient() as client:
    depth_publisher = client.node.create_publisher(Image, "/depth", 1)
    info_publisher = client.node.create_publisher(CameraInfo, "/test_camera/camera_info", qos_profile_sensor_data)

    def publish_depth_and_encode(image, header):
        depth_publisher.publish(to_single_channel_message(DEPTH, header))
        info_publisher.publish(CAMERA_INFO)
        return to_image_message(image, header)

    client.node.create_subscription(Terrain, "terrain", print_terrain, 5)
    with FakeCamera(client, IMAGE, encode=publish_depth_and_encode):
        time.sleep(600)
