"""A simulated RGB-D camera and process utilities, for the benchmarks that run the nodes."""

import threading
import time
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from typing import Self

import numpy as np
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from sals_ros.demo.scene import FOCAL_LENGTH
from sals_ros.ros.client import GraphClient
from sals_ros.ros.conversions.messages import to_byte_array, to_image_message, to_jpeg_message
from sals_ros.ros.supervisor import Supervisor

COLOR_TOPIC = "/camera/image"
DEPTH_TOPIC = "/camera/depth"
INFO_TOPIC = "/camera/camera_info"
FRAME_RATE_HZ = 30
MAX_RAW_IMAGE_HEIGHT = 1080  # larger images are published as JPEG
MOUNTING_PARAMETERS = {"camera_height": 0.9, "camera_pitch": 55.0}


def read_memory_megabytes(pid: int, field: str = "VmRSS") -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    kilobytes = status.partition(f"{field}:")[2].split()[0]
    return int(kilobytes) / 1024


def kill_node(supervisor: Supervisor, name: str) -> None:
    process = supervisor.processes[name]
    process.kill()
    process.wait()


def compute_frame_delay() -> float:
    """Return the seconds until the next tick of a clock of `FRAME_RATE_HZ`."""
    return -time.monotonic() % (1 / FRAME_RATE_HZ)


def to_depth_message(depth_meters: np.ndarray) -> Image:
    height, width = depth_meters.shape
    data = to_byte_array(np.rint(depth_meters * 1000).astype(np.uint16).tobytes())
    return Image(height=height, width=width, encoding="16UC1", step=2 * width, data=data)


def build_camera_info(width: int, height: int) -> CameraInfo:
    focal_length = FOCAL_LENGTH * width / 640
    intrinsics = [focal_length, 0.0, width / 2, 0.0, focal_length, height / 2, 0.0, 0.0, 1.0]
    return CameraInfo(height=height, width=width, k=intrinsics)


class SimulatedCamera:
    """A context manager that publishes the frames in a loop, each `repeat_count` times, with reliable QoS."""

    def __init__(
        self,
        client: GraphClient,
        images: Sequence[np.ndarray],
        depth_images: Sequence[np.ndarray],
        repeat_count: int = 1,
    ) -> None:
        self._node = client.node
        height, width = images[0].shape[:2]
        to_color_message = to_jpeg_message if height > MAX_RAW_IMAGE_HEIGHT else to_image_message
        self._frames = []
        for image, depth in zip(images, cycle(depth_images)):
            messages = (to_color_message(image, Header()), to_depth_message(depth), build_camera_info(width, height))
            self._frames += [messages] * repeat_count
        self._publishers = [
            self._node.create_publisher(type(message), topic, 1)
            for message, topic in zip(self._frames[0], (COLOR_TOPIC, DEPTH_TOPIC, INFO_TOPIC), strict=True)
        ]
        self._stop_event = threading.Event()
        self._thread = threading.Thread(target=self._publish_frames)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_event.set()
        self._thread.join()

    def _publish_frames(self) -> None:
        for messages in cycle(self._frames):
            if self._stop_event.wait(compute_frame_delay()):
                return
            header = Header(stamp=self._node.get_clock().now().to_msg(), frame_id="camera")
            for publisher, message in zip(self._publishers, messages, strict=True):
                message.header = header
                if publisher.get_subscription_count():
                    publisher.publish(message)
