"""The messages that the demo's simulated robot publishes, in the types of a bag writer."""

from typing import Any

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from sals_ros.core.frame import encode_jpeg
from sals_ros.io.bags.writer import BagWriter
from sals_ros.io.message_decoding import DEPTH_HEADER_BYTES, JPEG_FORMAT
from sals_ros.mapping.camera_model import CameraModel
from sals_ros.mapping.pose import Pose

COLOR_TOPIC = "/camera/color/compressed"
DEPTH_TOPIC = "/camera/depth/compressedDepth"
CAMERA_INFO_TOPIC = "/camera/camera_info"
ODOM_TOPIC = "/odom"
CAMERA_FRAME = "camera_optical_frame"
GROUND_FRAME = "base_footprint"
ODOM_FRAME = "odom"


def encode_png(pixels: np.ndarray) -> bytes:
    return cv2.imencode(".png", pixels)[1].tobytes()


def build_camera_messages(
    bag: BagWriter, stamp: int, image: np.ndarray, depth: np.ndarray, camera: CameraModel
) -> dict[str, Any]:
    """Return the messages of one frame by topic. `depth` is in metres, with NaN where invalid."""
    header = bag.build_header(stamp, CAMERA_FRAME)
    (fx, fy), (cx, cy) = camera.focal_length, camera.principal_point
    projection = np.array([[fx, 0, cx, 0], [0, fy, cy, 0], [0, 0, 1, 0]], float)
    matrices = (np.zeros(5), projection[:, :3].ravel(), np.eye(3).ravel(), projection.ravel())
    region_of_interest = bag.message_types["RegionOfInterest"](0, 0, 0, 0, False)
    info = bag.message_types["CameraInfo"](header, *camera.shape, "plumb_bob", *matrices, 0, 0, region_of_interest)
    depth_data = bytes(DEPTH_HEADER_BYTES) + encode_png(np.rint(np.nan_to_num(depth) * 1000).astype(np.uint16))
    return {
        CAMERA_INFO_TOPIC: info,
        DEPTH_TOPIC: bag.build_compressed_image(header, "16UC1; compressedDepth png", depth_data),
        COLOR_TOPIC: bag.build_compressed_image(header, JPEG_FORMAT, encode_jpeg(image)),
    }


def build_odometry_message(bag: BagWriter, stamp: int, pose: Pose) -> Any:
    """Return an `Odometry` of `GROUND_FRAME`, without velocities."""
    types = bag.message_types
    pose_message = types["Pose"](types["Point"](*pose.translation), build_quaternion(bag, pose))
    zero = types["Vector3"](0, 0, 0)
    return types["Odometry"](
        bag.build_header(stamp, ODOM_FRAME),
        GROUND_FRAME,
        types["PoseWithCovariance"](pose_message, np.zeros(36)),
        types["TwistWithCovariance"](types["Twist"](zero, zero), np.zeros(36)),
    )


def build_tf_message(bag: BagWriter, stamp: int, parent_frame: str, child_frame: str, pose: Pose) -> Any:
    types = bag.message_types
    transform = types["Transform"](types["Vector3"](*pose.translation), build_quaternion(bag, pose))
    return types["TFMessage"](
        [types["TransformStamped"](bag.build_header(stamp, parent_frame), child_frame, transform)]
    )


def build_quaternion(bag: BagWriter, pose: Pose) -> Any:
    return bag.message_types["Quaternion"](*Rotation.from_matrix(pose.rotation).as_quat())
