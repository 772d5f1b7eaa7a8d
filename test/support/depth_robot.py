"""A fake robot that publishes the locator's inputs, with the class 'stones' for every pixel."""

import threading
import time
from contextlib import contextmanager

import numpy as np
from nav_msgs.msg import Odometry
from scenes import SHAPE, render_plane_depth
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from sals_ros import msg
from sals_ros.core.mask import Mask
from sals_ros.core.segmentation import Segmentation
from sals_ros.ros.conversions.messages import to_byte_array, to_mask_message
from sals_ros.ros.conversions.segmentation_messages import to_segmentation_message
from sals_ros.ros.nodes.base import LATCHED_QOS

FLOOR_DEPTH = render_plane_depth(40)
CAMERA_INFO = CameraInfo(height=480, width=640, k=[525.0, 0.0, 320.0, 0.0, 525.0, 240.0, 0.0, 0.0, 1.0])
FRAME_PERIOD_SECONDS = 0.125
IMAGE = np.zeros((240, 320, 3), np.uint8)


def to_single_channel_message(pixels, header):
    """Convert an HxW float32 or uint16 image."""
    encoding = "32FC1" if pixels.dtype == np.float32 else "16UC1"
    height, width = pixels.shape
    data = to_byte_array(pixels.tobytes())
    return Image(header=header, height=height, width=width, encoding=encoding, step=len(data) // height, data=data)


def make_header(stamp_seconds, frame_id):
    header = Header(frame_id=frame_id)
    header.stamp.sec, header.stamp.nanosec = divmod(int(stamp_seconds * 1e9), 10**9)
    return header


class FakeRobot:
    """Publishes its frames at 8 Hz, and a latched camera_info. Its attributes may change while it runs."""

    def __init__(self, client, publish_class_lists=True):
        self.depth = FLOOR_DEPTH
        self.depth_frame_id = "optical"
        self.depth_offset_seconds = 0
        self.frame_age_seconds = 0
        self.publishes_labels = True
        self.publishes_odometry = True
        self.speed = 0.0
        self.x = 0.0
        self.frozen_stamp_seconds = None
        self.object = msg.Object(track_id=7, state=msg.Object.KNOWN, class_id=1, label="stones")
        self.object.mask = to_mask_message(Mask.from_array(np.indices(SHAPE)[0] >= 200))
        node = client.node
        self._depth_publisher = node.create_publisher(Image, "/depth", 1)
        self._objects_publisher = node.create_publisher(msg.ObjectArray, "objects", 1)
        self._labels_publisher = node.create_publisher(msg.Segmentation, "segmentation/labels", 1)
        self._odometry_publisher = node.create_publisher(Odometry, "/odom", 5)
        self._classes_publisher = node.create_publisher(msg.KnownClassArray, "classes", LATCHED_QOS)
        self._mask_classes_publisher = node.create_publisher(msg.KnownClassArray, "mask_classes", LATCHED_QOS)
        self._merged_publisher = node.create_publisher(msg.KnownClassArray, "merged_classes", LATCHED_QOS)
        node.create_publisher(CameraInfo, "/camera/camera_info", LATCHED_QOS).publish(CAMERA_INFO)
        if publish_class_lists:
            self.publish_classes()
            self.publish_merged_classes()

    def publish_classes(self, gait="careful"):
        stones = msg.KnownClass(class_id=1, name="stones", gait=gait)
        self._classes_publisher.publish(msg.KnownClassArray(classes=[stones]))
        self._mask_classes_publisher.publish(msg.KnownClassArray(classes=[stones]))

    def publish_merged_classes(self):
        self._merged_publisher.publish(msg.KnownClassArray())

    @contextmanager
    def stream_frames(self):
        stop_event = threading.Event()

        def publish_periodically():
            while not stop_event.wait(-time.time() % FRAME_PERIOD_SECONDS):
                period_start = time.time() // FRAME_PERIOD_SECONDS * FRAME_PERIOD_SECONDS
                self._publish_frame(self.frozen_stamp_seconds or period_start - self.frame_age_seconds)

        thread = threading.Thread(target=publish_periodically)
        thread.start()
        try:
            yield self
        finally:
            stop_event.set()
            thread.join()

    def _publish_frame(self, stamp_seconds):
        self.x += self.speed * FRAME_PERIOD_SECONDS
        if self.publishes_odometry:
            odometry = Odometry(header=make_header(stamp_seconds, "world"))
            odometry.pose.pose.position.x = self.x
            self._odometry_publisher.publish(odometry)
        depth_header = make_header(stamp_seconds + self.depth_offset_seconds, self.depth_frame_id)
        self._depth_publisher.publish(to_single_channel_message(self.depth, depth_header))
        header = make_header(stamp_seconds, "optical")
        self._objects_publisher.publish(msg.ObjectArray(header=header, objects=[self.object]))
        if self.publishes_labels:
            labels = Segmentation(np.full((30, 40), self.object.class_id, np.uint16), SHAPE)
            self._labels_publisher.publish(to_segmentation_message(labels, IMAGE, header))
