"""The camera's pose and the robot's odometry, from the settings, the odometry topic or TF."""

import importlib
import importlib.util
from typing import Any

from nav_msgs.msg import Odometry
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.time import Time

from sals_ros.core.errors import SalsError, add_error_context
from sals_ros.core.stamps import StampMonitor
from sals_ros.io.message_decoding import to_nanoseconds
from sals_ros.mapping.pose import MAX_EXTRAPOLATION_NS, Pose, PoseBuffer
from sals_ros.ros.conversions.spatial_messages import parse_pose
from sals_ros.ros.nodes.base import SalsNode
from sals_ros.ros.transport.camera import POLL_PERIOD_SECONDS, is_remapped

MOUNTING_HINT = "set camera_height and camera_pitch, which `sals doctor --depth-topic` estimates"
MAX_ODOMETRY_LAG_NS = 400_000_000  # live odometry may arrive after the depth frame of the same instant
ODOMETRY_QUEUE_DEPTH = 10


class PoseProvider:
    def __init__(self, node: SalsNode) -> None:
        self._node = node
        self._settings = node.settings
        self._mounting_pose = Pose.from_settings(node.settings)
        self._odometry_topic = node.resolve_topic_name("odom")
        self._expects_odometry_topic = is_remapped(node, "odom")
        self._odometry_buffer = PoseBuffer(max_extrapolation=MAX_ODOMETRY_LAG_NS)
        self._odometry_frame = node.settings.odom_frame
        self._has_had_odometry = False
        self._stamp_monitor = StampMonitor()
        self._tf2_ros: Any = None
        self._subscription: Any = None
        node.active_resources.callback(self._unsubscribe)
        node.add_timer(POLL_PERIOD_SECONDS, self._match_odometry_publishers)
        if not (self._mounting_pose and self._expects_odometry_topic) and importlib.util.find_spec("tf2_ros"):
            self._tf2_ros = importlib.import_module("tf2_ros")
            self._tf_buffer = self._tf2_ros.Buffer()
            listener = self._tf2_ros.TransformListener(self._tf_buffer, node)
            node.active_resources.callback(listener.unregister)

    @property
    def grid_frame(self) -> str:
        """The frame of the map: the odometry's, or `ground_frame` until there is odometry."""
        return self._odometry_frame if self._has_had_odometry else self._settings.ground_frame

    def get_poses(self, camera_frame: str, stamp: int) -> tuple[Pose, Pose | None]:
        """Return the camera pose and the odometry pose at `stamp`, or raise `SalsError`.

        The odometry pose is None until the first one is found. A later gap is an error, since the map may hold
        hazards that the camera no longer sees.
        """
        # TF rejects transforms older than its cache. Stamps reveal a jump with or without simulated time.
        if self._stamp_monitor.detect_restart(stamp) and self._tf2_ros:
            self._tf_buffer.clear()
        camera_pose = self._mounting_pose or self._get_camera_pose(camera_frame, stamp)
        try:
            odometry_pose = self._get_odometry_pose(stamp)
        except SalsError as error:
            if self._has_had_odometry:
                raise SalsError(f"the odometry is stale: {error}") from error
            if self._expects_odometry_topic:
                self._node.diagnostics.warnings_by_source["odom"] = f"mapping without odometry: {error}"
            return camera_pose, None
        self._has_had_odometry = True
        self._node.diagnostics.warnings_by_source["odom"] = ""
        return camera_pose, odometry_pose

    def _match_odometry_publishers(self) -> None:
        """Subscribe reliably where possible: beside large images, best-effort messages are lost in bursts."""
        publishers = self._node.get_publishers_info_by_topic(self._odometry_topic)
        is_reliable = all(info.qos_profile.reliability == ReliabilityPolicy.RELIABLE for info in publishers)
        reliability = ReliabilityPolicy.RELIABLE if is_reliable else ReliabilityPolicy.BEST_EFFORT
        if publishers and not (self._subscription and self._subscription.qos_profile.reliability == reliability):
            self._unsubscribe()
            qos = QoSProfile(depth=ODOMETRY_QUEUE_DEPTH, reliability=reliability)
            self._subscription = self._node.create_subscription(Odometry, "odom", self._on_odometry, qos)

    def _unsubscribe(self) -> None:
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
        self._subscription = None

    def _on_odometry(self, message: Any) -> None:
        try:
            with add_error_context(self._odometry_topic):
                pose = parse_pose(message.pose.pose.position, message.pose.pose.orientation)
        except SalsError as error:
            self._node.warn_once("broken", str(error))
            return
        self._odometry_frame = message.header.frame_id.lstrip("/") or self._settings.odom_frame
        self._odometry_buffer.add_pose(to_nanoseconds(message.header.stamp), pose)

    def _get_camera_pose(self, camera_frame: str, stamp: int) -> Pose:
        if self._tf2_ros is None:
            raise SalsError(f"the camera's pose is unknown: {MOUNTING_HINT}; TF needs a system ROS with tf2_ros")
        try:
            return self._look_up_pose(self._settings.ground_frame, camera_frame.lstrip("/"), stamp)
        except SalsError as error:
            raise SalsError(f"{error}; set ground_frame, or {MOUNTING_HINT}") from error

    def _get_odometry_pose(self, stamp: int) -> Pose:
        if self._tf2_ros and not (self._expects_odometry_topic or self._odometry_buffer):
            return self._look_up_pose(self._settings.odom_frame, self._settings.ground_frame, stamp)
        with add_error_context(self._odometry_topic):
            return self._odometry_buffer.get_pose(stamp)

    def _look_up_pose(self, parent_frame: str, child_frame: str, stamp: int) -> Pose:
        frames = f"from '{parent_frame}' to '{child_frame}'"
        time = Time(nanoseconds=stamp)
        try:
            is_exact = self._tf_buffer.can_transform(parent_frame, child_frame, time)
            message = self._tf_buffer.lookup_transform(parent_frame, child_frame, time if is_exact else Time())
        except self._tf2_ros.TransformException as error:
            raise SalsError(f"TF has no transform {frames}") from error
        lag = abs(to_nanoseconds(message.header.stamp) - stamp)
        if not is_exact and lag > MAX_EXTRAPOLATION_NS:
            raise SalsError(f"the newest transform {frames} is {lag / 1e9:.2f} s from the frame's stamp")
        return parse_pose(message.transform.translation, message.transform.rotation)
