"""The terrain stage on live topics: it feeds `TerrainMapper`, and publishes the terrain, costmap and obstacles."""

import math
import time
from typing import Any

import numpy as np
from nav_msgs.msg import OccupancyGrid
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from sals_ros.core.errors import SalsError, add_error_context
from sals_ros.core.mask import Mask
from sals_ros.io.message_decoding import decode_image, to_nanoseconds
from sals_ros.mapping.frame_age import FrameAgeEstimator
from sals_ros.mapping.terrain import Terrain
from sals_ros.mapping.terrain_mapper import TerrainMapper
from sals_ros.mapping.traversability import TraversabilityPolicy
from sals_ros.ros.conversions.segmentation_messages import parse_segmentation
from sals_ros.ros.conversions.spatial_messages import to_costmap_message, to_obstacles_message
from sals_ros.ros.nodes.base import LATCHED_QOS, SalsNode
from sals_ros.ros.transport.camera import SerializedImage
from sals_ros.ros.transport.camera_pose import PoseProvider
from sals_ros.ros.transport.depth_feed import DepthFeed
from sals_ros.ros.transport.lazy_publishers import LazyImagePublisher, LazyPublisher
from sals_ros.ros.transport.terrain_publisher import TerrainPublisher
from sals_ros.visualization.terrain_map import draw_map

IDLE_COSTMAP_PERIOD_SECONDS = 1.0  # without subscribers, so that a late one receives a recent map
MAP_IMAGE_PERIOD_SECONDS = 0.2
MAP_IMAGE_SIDE = 348  # pixels


class LiveTerrain:
    """Call its methods on one thread."""

    def __init__(self, node: SalsNode, depth_feed: DepthFeed, policy: TraversabilityPolicy) -> None:
        self._node = node
        self._depth_feed = depth_feed
        self._mapper = TerrainMapper(node.settings, policy)
        self._pose_provider = PoseProvider(node)
        self._age_estimator = FrameAgeEstimator()
        self._color_frame_id: str | None = None
        self._mapped_frame: tuple[Any, float] | None = None  # header and capture time; None after a failed frame
        self._last_costmap_time = -math.inf
        self._last_image_time = -math.inf
        self._terrain_publisher = TerrainPublisher(node, depth_feed.describe_missing_depth())
        self._costmap_publisher = node.add_publisher(OccupancyGrid, "ground/costmap", LATCHED_QOS)
        self._obstacles_publisher = LazyPublisher(node, PointCloud2, "ground/obstacles")
        self._image_publisher = LazyImagePublisher(node, "ground/overlay")

    def process_depth(self, frame: SerializedImage) -> Any:
        """Map `frame` and publish the results. Return its header, or None if it was not mapped."""
        if self._age_estimator.is_repeated(frame.stamp):
            return None
        capture_time = self._estimate_capture_time(frame)
        message = frame.deserialize()
        header = message.header
        color_frame_id = header.frame_id if self._color_frame_id is None else self._color_frame_id
        self._mapped_frame = None
        try:
            depth = self._depth_feed.decode_depth(message, color_frame_id)
            camera = self._depth_feed.get_camera_model(color_frame_id)
            self._mapper.add_depth(
                frame.stamp, depth, camera, *self._pose_provider.get_poses(color_frame_id, frame.stamp)
            )
        except SalsError as error:
            self._terrain_publisher.update_terrain(Terrain(str(error)), header, frame.arrival_time)
            if self._terrain_publisher.has_subscribers or self._costmap_publisher.get_subscription_count():
                self._node.warn_once("unmatched", str(error))
            return None
        self._mapped_frame = (header, capture_time)
        terrain = self._mapper.get_terrain()
        self._terrain_publisher.update_terrain(terrain, header, capture_time)
        self._publish_map(Header(stamp=header.stamp, frame_id=self._pose_provider.grid_frame))
        self._publish_map_image(terrain, header)
        return header

    def process_labels(self, message: Any) -> None:
        self._color_frame_id = message.header.frame_id
        with add_error_context("segmentation/labels"):
            segmentation = parse_segmentation(message)
            image = decode_image(bytes(message.image)) if message.image else None
        self._mapper.add_segmentation(to_nanoseconds(message.header.stamp), segmentation, image)
        if self._mapped_frame:
            self._terrain_publisher.update_terrain(self._mapper.get_terrain(), *self._mapped_frame)

    def get_driven_regions(self) -> list[tuple[np.ndarray, Mask]]:
        return self._mapper.get_driven_regions()

    def clear_map(self) -> None:
        self._mapper.reset()

    def _estimate_capture_time(self, frame: SerializedImage) -> float:
        clock = self._node.get_clock()
        clock_age = (clock.now().nanoseconds - frame.stamp) / 1e9 - (time.monotonic() - frame.arrival_time)
        age = self._age_estimator.estimate_age(frame.stamp, frame.arrival_time, clock_age, clock.ros_time_is_active)
        return frame.arrival_time - age

    def _publish_map(self, header: Any) -> None:
        is_idle_update_due = time.monotonic() - self._last_costmap_time > IDLE_COSTMAP_PERIOD_SECONDS
        if self._costmap_publisher.get_subscription_count() or is_idle_update_due:
            self._last_costmap_time = time.monotonic()
            self._costmap_publisher.publish(to_costmap_message(self._mapper.get_costmap(), header))
        self._obstacles_publisher.publish(lambda: to_obstacles_message(self._mapper.get_obstacle_points(), header))

    def _publish_map_image(self, terrain: Terrain, header: Any) -> None:
        if time.monotonic() - self._last_image_time > MAP_IMAGE_PERIOD_SECONDS:
            self._last_image_time = time.monotonic()
            settings = self._node.settings
            self._image_publisher.publish(
                lambda: draw_map(self._mapper.get_costmap(), terrain.free_distance, settings, MAP_IMAGE_SIDE), header
            )
