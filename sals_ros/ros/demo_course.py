"""Driving the demo's obstacle course by the answers of the real nodes."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import numpy as np
from nav_msgs.msg import OccupancyGrid, Odometry
from sensor_msgs.msg import CameraInfo, CompressedImage
from std_msgs.msg import Header

from sals_ros import msg
from sals_ros.core.errors import SalsError
from sals_ros.core.frame import encode_jpeg
from sals_ros.core.mask import Mask
from sals_ros.core.settings import load_settings
from sals_ros.demo import messages
from sals_ros.demo.course import FLOOR, RIG, SETTINGS, Course
from sals_ros.demo.messages import CAMERA_INFO_TOPIC, COLOR_TOPIC, DEPTH_TOPIC, ODOM_TOPIC
from sals_ros.demo.renderer import SyntheticFrame
from sals_ros.demo.world import SURFACES
from sals_ros.io.bags.writer import BagWriter
from sals_ros.io.message_decoding import decode_frame, to_nanoseconds
from sals_ros.mapping.terrain import Terrain
from sals_ros.mapping.terrain_mapper import Costmap
from sals_ros.mapping.traversability import Gait
from sals_ros.ros.client import GraphClient, isolate_dds_domain, wait_until
from sals_ros.ros.conversions.messages import to_jpeg_message, to_mask_message
from sals_ros.ros.demo_runner import RETRY_SECONDS, TIMEOUT_SECONDS
from sals_ros.ros.graph import GraphOptions, describe_graph
from sals_ros.ros.supervisor import Supervisor
from sals_ros.visualization.terrain_map import format_map
from sals_ros.visualization.terrain_view import draw_terrain_view
from sals_ros.visualization.video import VideoWriter

NODES = "classifier,segmenter,locator"
STARTUP_RETRY_SECONDS = 0.5
# Simulated time stands still while the nodes work, so their wall-clock limits do not apply.
TIMING_SETTINGS = {"segmentation_rate": 1000, "max_age": 30, "max_label_age": 30}
INPUT_TYPES = {
    ODOM_TOPIC: Odometry,
    CAMERA_INFO_TOPIC: CameraInfo,
    DEPTH_TOPIC: CompressedImage,
    COLOR_TOPIC: CompressedImage,
}
LABELS_TOPIC = "segmentation/overlay/compressed"
OUTPUT_TYPES = {
    LABELS_TOPIC: CompressedImage,
    "ground/costmap": OccupancyGrid,
    "terrain": msg.Terrain,
}


class NodeConnection:
    """Exchanges frames for outputs. Stamps are on the wall clock, since the locator treats a slow replay as late."""

    def __init__(self, client: GraphClient, supervisor: Supervisor, bag: BagWriter) -> None:
        self._supervisor = supervisor
        self._bag = bag  # builds and serializes the messages
        self._outputs: dict[str, Any] = {}  # the latest message, by topic
        self._publishers = {topic: client.node.create_publisher(INPUT_TYPES[topic], topic, 1) for topic in INPUT_TYPES}
        for topic, message_type in OUTPUT_TYPES.items():
            client.node.create_subscription(message_type, topic, self._create_callback(topic), 1)

    def exchange_frame(self, frame: SyntheticFrame, image: np.ndarray) -> dict[str, Any]:
        """Publish `frame` until every output has answered it, and return the outputs by topic."""

        def attempt_exchange() -> dict[str, Any]:
            self._supervisor.respawn_exited_nodes()
            timeout_seconds = RETRY_SECONDS if len(self._outputs) == len(OUTPUT_TYPES) else STARTUP_RETRY_SECONDS
            stamp = time.time_ns()
            for topic, message in generate_messages(self._bag, stamp, frame, image):
                self._publishers[topic].publish(self._bag.serialize(message))
            with suppress(SalsError):  # a node is still starting, or a best-effort message was lost
                return wait_until(lambda: self._get_outputs(stamp), timeout_seconds, "the outputs")
            return {}

        return wait_until(attempt_exchange, TIMEOUT_SECONDS, "the terrain from the nodes")

    def _create_callback(self, topic: str) -> Callable[[Any], None]:
        return lambda message: self._outputs.update({topic: message})

    def _get_outputs(self, stamp: int) -> dict[str, Any]:
        outputs = self._outputs.copy()
        stamps = [to_nanoseconds(message.header.stamp) for message in outputs.values()]
        return outputs if stamps.count(stamp) == len(OUTPUT_TYPES) else {}


class CourseRunner:
    """Waits for each frame's outputs, so a slow machine takes longer but sees the same course."""

    def __init__(self, directory: Path, parameters: dict[str, object], report: Callable[[str], None]) -> None:
        self.course = Course()
        self._directory = directory
        self._parameters = parameters | TIMING_SETTINGS
        self._settings = load_settings("default", **SETTINGS)
        self._report = report
        self._stop_views: list[np.ndarray] = []
        self._is_under_way = False

    def drive_course(self) -> Iterator[int]:
        """Write the bag `course`, `terrain.mp4`, and the stops as `terrain.jpg`. Yield each frame count."""
        isolate_dds_domain()
        options = GraphOptions(DEPTH_TOPIC, CAMERA_INFO_TOPIC, nodes=NODES, odom_topic=ODOM_TOPIC)
        with (
            Supervisor(describe_graph(COLOR_TOPIC, self._parameters, options)) as supervisor,
            closing(VideoWriter(self._directory / "terrain.mp4")) as video,
            BagWriter(self._directory / "course") as bag,
            GraphClient() as client,
        ):
            connection = NodeConnection(client, supervisor, bag)
            while self.course.is_running:
                frame = self.course.render_frame()
                image = frame.render_image()
                record_frame(bag, frame, image)
                outputs = connection.exchange_frame(frame, image)
                terrain = parse_terrain(outputs["terrain"])
                costmap = parse_costmap(outputs["ground/costmap"], frame)
                panels = [image, decode_frame(outputs[LABELS_TOPIC]).image]
                view = draw_terrain_view(panels, terrain, costmap, self._settings, f"{self.course.seconds:.1f} s")
                video.write(frame.stamp, view)
                self._advance_course(terrain, costmap, view)
                if self.course.needs_lesson:
                    teach_floor(client, frame, image)
                    self._report(f"{self.course.seconds:4.1f} s  unknown ground; told '{FLOOR}' again")
                yield self.course.frame_count

    def _advance_course(self, terrain: Terrain, costmap: Costmap, view: np.ndarray) -> None:
        time_text = f"{self.course.seconds:4.1f} s"
        if terrain.gait and not self._is_under_way:
            self._report(f"{time_text}  walks on '{terrain.label}' at {terrain.gait.speed:.1f} m/s")
            self._is_under_way = True
        if hazard := self.course.advance(terrain):
            self._report(f"{time_text}  has stopped for {hazard.description}; {terrain.reason}")
            self._report(format_map(costmap, self._settings))
            self._stop_views.append(view)
            (self._directory / "terrain.jpg").write_bytes(encode_jpeg(np.vstack(self._stop_views)))
            self._is_under_way = False


def teach_floor(client: GraphClient, frame: SyntheticFrame, image: np.ndarray) -> None:
    """Extend the floor's class from this view, as an operator does when the robot stops on known ground."""
    if mask := Mask.from_array(frame.truth == SURFACES.index(FLOOR)):
        images = [to_jpeg_message(image, Header())]
        client.call_service("teach", name=FLOOR, images=images, masks=[to_mask_message(mask)])


def generate_messages(
    bag: BagWriter, stamp: int, frame: SyntheticFrame, image: np.ndarray
) -> Iterator[tuple[str, Any]]:
    """Yield the odometry before the images are encoded, so that it reaches the locator first."""
    yield ODOM_TOPIC, messages.build_odometry_message(bag, stamp, frame.odometry_pose)
    yield from messages.build_camera_messages(bag, stamp, image, frame.depth, RIG.camera).items()


def record_frame(bag: BagWriter, frame: SyntheticFrame, image: np.ndarray) -> None:
    """Write the frame at its simulated time, with the camera's true pose on /tf."""
    frame_ids = (messages.GROUND_FRAME, messages.CAMERA_FRAME)
    bag.write("/tf", messages.build_tf_message(bag, frame.stamp, *frame_ids, frame.camera_pose))
    for topic, message in generate_messages(bag, frame.stamp, frame, image):
        bag.write(topic, message)


def parse_terrain(message: Any) -> Terrain:
    fields = {"name": message.gait, "walkable": True, "step_length": message.step_length, "speed": message.speed}
    gait = Gait.model_validate(fields) if message.walkable else None
    return Terrain(message.reason, message.label, gait=gait, free_distance=message.free_distance)


def parse_costmap(message: Any, frame: SyntheticFrame) -> Costmap:
    info = message.info
    costs = np.frombuffer(message.data, np.int8).reshape(info.height, info.width)
    origin = np.array([info.origin.position.x, info.origin.position.y])
    return Costmap(costs, info.resolution, origin, frame.odometry_pose, frame.odometry_pose @ frame.camera_pose)
