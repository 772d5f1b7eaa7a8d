"""The locator node: depth, poses, dense labels and objects in; the terrain, the map and positions out."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import cv2
import numpy as np
from sensor_msgs.msg import Image, PointCloud2
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

from sals_ros import msg, srv
from sals_ros.core.class_mask import UNKNOWN_ID
from sals_ros.core.errors import SalsError, add_error_context
from sals_ros.core.settings import LocatorSettings
from sals_ros.io.message_decoding import decode_pixels
from sals_ros.mapping.object_locator import ObjectLocator
from sals_ros.mapping.point_cloud import build_labeled_cloud
from sals_ros.mapping.traversability import TerrainTable, TraversabilityPolicy
from sals_ros.ros.conversions.messages import parse_object
from sals_ros.ros.conversions.segmentation_messages import parse_segmentation
from sals_ros.ros.conversions.spatial_messages import to_cloud_message, to_markers_message, to_objects_3d_message
from sals_ros.ros.graph import list_mask_sources
from sals_ros.ros.nodes.base import LATCHED_QOS, SalsNode
from sals_ros.ros.nodes.worker import Worker
from sals_ros.ros.transport.camera import SerializedImage
from sals_ros.ros.transport.depth_feed import DepthFeed
from sals_ros.ros.transport.lazy_publishers import LazyPublisher, subscribe_on_demand
from sals_ros.ros.transport.live_terrain import LiveTerrain
from sals_ros.ros.transport.sensor_labels import SensorLabelFeed
from sals_ros.ros.transport.teach_client import TeachClient

IDLE_PERIOD_SECONDS = 1.0  # without subscribers, one frame's objects per period are located for the diagnostics


class LocatorNode(SalsNode):
    """The node's worker maps the terrain. Objects and point clouds wait for their depth on a second one."""

    NAME = "locator"
    SETTINGS = LocatorSettings
    RECEIVES_RAW_IMAGES = True
    STRING_PARAMETERS: ClassVar = {
        "sensors": "NAME=TOPIC,... of the DRMN's sensors, whose masks get a point cloud too."
    }

    def configure(self) -> None:
        cv2.setNumThreads(1)  # the arrays are small, and a thread pool would wait for cores that the models occupy
        self._terrain_table = TerrainTable.read(self.settings.terrains)
        self._mask_sources = list_mask_sources(
            self.string_parameters["sensors"], self.settings.fused_sensors, self.settings.terrain_sensor
        )

    def activate(self) -> None:
        self._policy = TraversabilityPolicy(self._terrain_table)
        self._object_locator = ObjectLocator()
        self._class_names: dict[int, str] = {}  # by class id
        self._mask_ids: dict[str, int] = {}  # by class name
        self._last_objects_time = 0.0
        self._depth_feed = DepthFeed(self, self._on_depth)
        self._terrain = LiveTerrain(self, self._depth_feed, self._policy)
        self._sensor_feed = SensorLabelFeed(self, self._policy, self._terrain) if self.settings.terrain_sensor else None
        self._class_receiver = self._sensor_feed or self._policy
        self._teach_client = TeachClient(self)
        self._objects_publisher = LazyPublisher(self, msg.Object3DArray, "objects_3d", 10)
        self._points_publisher = LazyPublisher(self, PointCloud2, "points")
        self._label_points_publisher = LazyPublisher(self, PointCloud2, "segmentation/points")
        self._markers_publisher = LazyPublisher(self, MarkerArray, "markers")
        gaits = msg.Gaits(names=self._policy.get_selectable_gait_names())
        self.add_publisher(msg.Gaits, "gaits", LATCHED_QOS).publish(gaits)
        self.add_subscription(msg.KnownClassArray, "merged_classes", self._on_merged_classes, LATCHED_QOS)
        self.add_subscription(msg.KnownClassArray, "mask_classes", self._on_mask_classes, LATCHED_QOS)
        self.add_subscription(msg.KnownClassArray, "classes", self._on_classes, LATCHED_QOS)
        self.add_subscription(msg.ObjectArray, "objects", self._on_objects)
        self._has_label_subscription = False
        if self._depth_feed.is_configured:
            self._subscribe_to_labels()
        self.add_service(srv.LabelGround, "label_ground", self._label_ground)
        self.add_service(Trigger, "ground/clear", self._clear_map)
        for sensor_name in self._mask_sources:
            cloud_publisher = LazyPublisher(self, PointCloud2, f"drmn/{sensor_name}/points")
            on_mask = partial(self._on_sensor_mask, f"drmn/{sensor_name}/points", cloud_publisher)
            subscribe_on_demand(self, cloud_publisher, [(Image, f"drmn/{sensor_name}/mask", on_mask)])
        self._cloud_worker = Worker(self._run_input, self._exit_on_error)
        self.active_resources.callback(self._cloud_worker.stop)

    def process_input(self, item: Callable[[], Any]) -> Any:
        return item()

    def _on_classes(self, message: Any) -> None:
        self._class_names = {entry.class_id: entry.name for entry in message.classes}
        self._class_receiver.set_classes((entry.class_id, entry.name, entry.gait) for entry in message.classes)

    def _on_merged_classes(self, message: Any) -> None:
        self._class_receiver.set_merged_classes((entry.class_id, entry.name) for entry in message.classes)

    def _on_mask_classes(self, message: Any) -> None:
        self._mask_ids = {entry.name: entry.class_id for entry in message.classes}

    def _subscribe_to_labels(self) -> None:
        """Not called without depth, since a subscriber makes the segmenter run at its full rate."""
        if self._has_label_subscription:
            return
        self._has_label_subscription = True
        if self._sensor_feed:
            self._sensor_feed.subscribe()
            inputs = [(msg.Segmentation, "segmentation/labels", self._submit_label_cloud)]
            subscribe_on_demand(self, self._label_points_publisher, inputs)
        else:
            self.add_subscription(msg.Segmentation, "segmentation/labels", self._on_labels)

    def _on_depth(self, frame: SerializedImage) -> None:
        self._subscribe_to_labels()
        self.submit_input(partial(self._terrain.process_depth, frame))

    def _on_labels(self, message: Any) -> None:
        self.worker.submit_input(partial(self._terrain.process_labels, message), "labels")
        self._submit_label_cloud(message)

    def _submit_label_cloud(self, message: Any) -> None:
        if self._label_points_publisher.has_subscribers:
            topic = "segmentation/points"
            get_mask = partial(self._render_label_mask, message)
            job = partial(self._publish_cloud, topic, self._label_points_publisher, get_mask, message.header)
            self._cloud_worker.submit_input(job, topic)

    def _on_sensor_mask(self, topic: str, cloud_publisher: LazyPublisher, mask: Image) -> None:
        job = partial(self._publish_cloud, topic, cloud_publisher, lambda: decode_pixels(mask)[0], mask.header)
        self._cloud_worker.submit_input(job, topic)

    def _on_objects(self, message: Any) -> None:
        outputs = (self._objects_publisher, self._points_publisher, self._markers_publisher)
        is_idle_check_due = time.monotonic() - self._last_objects_time > IDLE_PERIOD_SECONDS
        if any(output.has_subscribers for output in outputs) or (self._depth_feed.is_configured and is_idle_check_due):
            self._last_objects_time = time.monotonic()
            self._cloud_worker.submit_input(partial(self._locate_objects, message))

    def _locate_objects(self, message: Any) -> None:
        header = message.header
        result = self._object_locator.process_frame(
            [parse_object(entry) for entry in message.objects],
            partial(self._depth_feed.get_depth, header),
            partial(self._depth_feed.get_camera_model, header.frame_id),
        )
        self._objects_publisher.publish(lambda: to_objects_3d_message(result.located_objects, header))
        self._markers_publisher.publish(lambda: to_markers_message(result.located_objects, header))
        if result.sensor_error:
            self.warn_once("unmatched", result.sensor_error)
        else:
            self._points_publisher.publish(lambda: to_cloud_message(result.build_point_cloud(self._mask_ids), header))

    def _render_label_mask(self, message: Any) -> np.ndarray:
        """Return the mask ids of a `Segmentation` message at the frame's size."""
        mask_ids = {class_id: self._mask_ids.get(name, UNKNOWN_ID) for class_id, name in self._class_names.items()}
        return parse_segmentation(message).render_mask(mask_ids, UNKNOWN_ID)

    def _publish_cloud(
        self, topic: str, publisher: LazyPublisher, get_mask: Callable[[], np.ndarray], header: Any
    ) -> None:
        with add_error_context(topic):
            depth = self._depth_feed.get_depth(header)
            camera = self._depth_feed.get_camera_model(header.frame_id)
            publisher.publish(lambda: to_cloud_message(build_labeled_cloud(get_mask(), depth, camera), header))

    def _label_ground(self, request: Any, response: Any) -> str:
        if self._sensor_feed:
            raise SalsError("label_ground needs the dense labels' keyframes; start the locator without terrain_sensor")
        regions = self.worker.run_job(self._terrain.get_driven_regions)
        result = self._teach_client.teach_regions(request.name, regions, request.gait)
        response.class_id = result.class_id
        return result.message

    def _clear_map(self, request: Any, response: Any) -> str:
        self.worker.run_job(self._terrain.clear_map)
        return "cleared the map"


NODE = LocatorNode
