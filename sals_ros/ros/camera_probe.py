"""Diagnosis of a camera's topics, by subscribing for a few seconds as the nodes would."""

import time
from collections import deque
from contextlib import suppress

from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo

from sals_ros.core.errors import SalsError, add_error_context
from sals_ros.core.frame import format_size
from sals_ros.io.depth import convert_to_meters
from sals_ros.io.message_decoding import decode_frame, decode_pixels
from sals_ros.mapping.floor_fit import Mounting, estimate_mounting
from sals_ros.mapping.rectification import select_camera_model
from sals_ros.ros.client import GraphClient, wait_until
from sals_ros.ros.nodes.base import LATCHED_QOS
from sals_ros.ros.transport.camera import (
    PublisherProfile,
    SerializedImage,
    describe_missing_topic,
    get_publisher_profile,
    subscribe_to_images,
)
from sals_ros.ros.transport.depth_feed import get_info_topic, is_latched
from sals_ros.ros.transport.middleware import get_transport_hint

DISCOVERY_TIMEOUT_SECONDS = 7.0  # DDS repeats a missed participant announcement after 3 s
SAMPLE_DURATION_SECONDS = 3.0
MAX_LOSS_FRACTION = 0.1


def wait_for_publisher(client: GraphClient, topic: str, option_name: str) -> PublisherProfile:
    with suppress(SalsError):
        wait_until(lambda: get_publisher_profile(client.node, topic), DISCOVERY_TIMEOUT_SECONDS, "a publisher")
    if (profile := get_publisher_profile(client.node, topic)) is None:
        raise SalsError(
            f"{describe_missing_topic(client.node, topic)}. "
            f"Start the camera, with the same ROS_DOMAIN_ID, or set {option_name} to another topic"
        )
    return profile


def probe_floor(depth_topic: str, image_topic: str, info_topic: str, rectified_setting: str) -> Mounting:
    """Estimate the camera's mounting from one depth frame. An empty `info_topic` is the one beside `image_topic`."""
    info_topic = info_topic or get_info_topic(image_topic)
    frames: deque[SerializedImage] = deque(maxlen=1)
    infos: deque[CameraInfo] = deque(maxlen=1)
    with GraphClient() as client:
        profile = wait_for_publisher(client, depth_topic, "depth_topic")
        subscribe_to_images(client.node, depth_topic, profile, frames.append, lambda _: None)
        description = f"a publisher of {info_topic}; set camera_info_topic"
        wait_until(lambda: client.node.count_publishers(info_topic), DISCOVERY_TIMEOUT_SECONDS, description)
        qos = LATCHED_QOS if is_latched(client.node, info_topic) else qos_profile_sensor_data
        client.node.create_subscription(CameraInfo, info_topic, infos.append, qos)
        wait_until(lambda: frames, DISCOVERY_TIMEOUT_SECONDS, f"a frame on {depth_topic}")
        wait_until(lambda: infos, DISCOVERY_TIMEOUT_SECONDS, f"a message on {info_topic}")
    with add_error_context(info_topic):
        camera = select_camera_model(infos[0], rectified_setting, image_topic)
    with add_error_context(depth_topic):
        return estimate_mounting(convert_to_meters(decode_pixels(frames[0].deserialize())[0]), camera)


def probe_camera(topic: str) -> str:
    """Return the size, rate and QoS of `topic` as text, or raise `SalsError` with the fault and its fix."""
    latest_images: deque[SerializedImage] = deque(maxlen=1)
    loss_counts: list[int] = []
    received_count = 0

    def record_image(image: SerializedImage) -> None:
        nonlocal received_count
        latest_images.append(image)
        received_count += 1

    with GraphClient() as client:
        profile = wait_for_publisher(client, topic, "image_topic")
        subscribe_to_images(client.node, topic, profile, record_image, loss_counts.append)
        with suppress(SalsError):
            wait_until(lambda: received_count, DISCOVERY_TIMEOUT_SECONDS, "a frame")
            time.sleep(SAMPLE_DURATION_SECONDS)
    qos = f"{profile.reliability.name.lower().replace('_', ' ')} QoS"
    if not received_count:
        raise SalsError(
            f"{topic} has a publisher ({qos}), but no frames arrive; if the camera is running, {get_transport_hint()}"
        )
    lost_count = sum(loss_counts)
    total_count = lost_count + received_count
    if lost_count > MAX_LOSS_FRACTION * total_count:
        raise SalsError(f"{topic} ({qos}) lost {lost_count} of {total_count} frames; {get_transport_hint()}")
    size = format_size(decode_frame(latest_images[0].deserialize()).image.shape)
    rate = received_count / SAMPLE_DURATION_SECONDS
    return f"{topic} gives {size} at {rate:.0f} Hz, with {qos}, which the nodes match"
