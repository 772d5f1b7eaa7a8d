"""The terrain topic of all default nodes, with a rendered 640x480 camera at 15 Hz above a taught floor."""

import statistics
import time
from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from nav_msgs.msg import OccupancyGrid, Odometry
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from benchmarks.report import print_table
from benchmarks.robot import COLOR_TOPIC, DEPTH_TOPIC, INFO_TOPIC, build_camera_info, to_depth_message
from sals_ros import msg
from sals_ros.core.errors import SalsError
from sals_ros.core.mask import Mask
from sals_ros.core.settings import load_settings
from sals_ros.demo.renderer import TEXELS_PER_METER, TEXTURE_SIZE, Rig, render_rgbd
from sals_ros.demo.world import Element, Patch, Pit, Scene, make_box, make_post
from sals_ros.io.message_decoding import to_nanoseconds
from sals_ros.mapping.pose import Pose
from sals_ros.recognition.recogniser import Recogniser
from sals_ros.ros.client import GraphClient, isolate_dds_domain
from sals_ros.ros.conversions.messages import to_image_message
from sals_ros.ros.graph import GraphOptions, describe_graph
from sals_ros.ros.supervisor import Supervisor

ODOMETRY_TOPIC = "/odom"
RIG = Rig()
FRAME_RATE_HZ = 15
SPEED = 0.5  # metres per second
LOOP_FRAME_COUNT = round(TEXTURE_SIZE / TEXELS_PER_METER / SPEED * FRAME_RATE_HZ)  # one period of the texture
STILL_FRAME_COUNT = 3  # differing in their noise
TRIAL_COUNT = 3
HAZARD_SECONDS = 2.0
CLEAR_SECONDS = 1.0  # of walkable terrain before a hazard appears
DRIVE_SECONDS = 30.0
STARTUP_TIMEOUT_SECONDS = 90.0
HAZARDS: dict[str, tuple[Element, float]] = {  # with the target in seconds
    "30 cm box of the floor's material": (make_box(0.6), 0.25),
    "4 cm post": (make_post(0.75), 0.25),
    "Strip without depth": (Patch((0.6, 0.9), has_depth=False), 0.25),
    "50 cm pit": (Pit((0.6, 1.1), (-0.25, 0.25)), 0.25),
    "Flat patch of an untaught surface": (Patch((0.6, 0.9), (-0.3, 0.3), "carpet"), 0.5),
}

type FrameMessages = tuple[Image, Image]  # colour and depth


class Answer(NamedTuple):
    arrival_time: float  # seconds since the epoch
    terrain: Any


class RenderedRobot:
    """Publishes frames and odometry from the calling thread, and records the terrain."""

    def __init__(self, client: GraphClient) -> None:
        self._node = client.node
        topics = ((Odometry, ODOMETRY_TOPIC), (CameraInfo, INFO_TOPIC), (Image, DEPTH_TOPIC), (Image, COLOR_TOPIC))
        self._publishers = [self._node.create_publisher(message_type, topic, 1) for message_type, topic in topics]
        self._camera_info = build_camera_info(640, 480)
        self._odometry = Odometry()
        self.answers: list[Answer] = []
        self.costmap_count = 0
        self._node.create_subscription(msg.Terrain, "terrain", self._on_terrain, 10)
        self._node.create_subscription(OccupancyGrid, "ground/costmap", self._on_costmap, 1, raw=True)

    def play(self, frames: Sequence[FrameMessages], is_done: Callable[[float], bool], speed: float = 0.0) -> float:
        """Publish `frames` in a loop until `is_done(elapsed seconds)`. Return the time of the first."""
        start_time = time.time()
        for index in count():
            if is_done(time.time() - start_time):
                break
            color, depth = frames[index % len(frames)]
            stamp = self._node.get_clock().now().to_msg()
            self._odometry.header = Header(stamp=stamp, frame_id="odom")
            self._odometry.pose.pose.position.x += speed / FRAME_RATE_HZ
            color.header = depth.header = self._camera_info.header = Header(stamp=stamp, frame_id="camera")
            messages = (self._odometry, self._camera_info, depth, color)
            for publisher, message in zip(self._publishers, messages, strict=True):
                publisher.publish(message)
            time.sleep((start_time - time.time()) % (1 / FRAME_RATE_HZ))
        return start_time

    def play_until_walkable(self, frames: Sequence[FrameMessages]) -> None:
        def is_settled(elapsed_seconds: float) -> bool:
            recent = [terrain for arrival, terrain in self.answers[-50:] if arrival > time.time() - CLEAR_SECONDS]
            if elapsed_seconds > STARTUP_TIMEOUT_SECONDS:
                raise SalsError(f"the clear floor is not walkable: {recent[-1].reason if recent else 'no terrain'}")
            return elapsed_seconds > CLEAR_SECONDS and bool(recent) and all(terrain.walkable for terrain in recent)

        self.play(frames, is_settled)

    def get_answers(self, start_time: float) -> list[Answer]:
        return [answer for answer in self.answers if answer.arrival_time > start_time]

    def _on_terrain(self, terrain: Any) -> None:
        self.answers.append(Answer(time.time(), terrain))

    def _on_costmap(self, _: bytes) -> None:
        self.costmap_count += 1


def render_messages(elements: tuple[Element, ...], frame_count: int, speed: float = 0.0) -> list[FrameMessages]:
    messages = []
    for seconds in np.arange(frame_count) / FRAME_RATE_HZ:
        frame = render_rgbd(Scene("gravel", elements), RIG, Pose.from_planar(speed * seconds), seconds)
        messages.append(
            (to_image_message(frame.render_image(), Header()), to_depth_message(np.nan_to_num(frame.depth)))
        )
    return messages


def teach_floor(store: Path) -> None:
    """Teach from one view, at another position than any that is measured."""
    image = render_rgbd(Scene("gravel"), RIG, Pose.from_planar(0.7, 0.6)).render_image()
    region = (image, Mask.from_array(np.ones(image.shape[:2], bool)))
    Recogniser(load_settings(store=str(store))).teach_regions("floor", [region], gait="normal")


def measure_walkable_intervals(answers: Sequence[Answer], start_time: float) -> list[tuple[float, float]]:
    """Return the intervals in which a subscriber may walk. The terrain is walkable at `start_time`."""
    intervals = [(start_time, answers[0].arrival_time)]
    next_times = [*(answer.arrival_time for answer in answers[1:]), answers[-1].arrival_time]
    for (arrival_time, terrain), next_time in zip(answers, next_times, strict=True):
        if terrain.walkable:
            intervals.append((arrival_time, min(next_time, to_nanoseconds(terrain.valid_until) / 1e9)))
    return intervals


def measure_reaction(robot: RenderedRobot, clear: list[FrameMessages], hazard: list[FrameMessages]) -> float:
    """Return the seconds from the hazard's first frame to the end of the last walkable answer."""
    robot.play_until_walkable(clear)
    start_time = robot.play(hazard, lambda elapsed_seconds: elapsed_seconds > HAZARD_SECONDS)
    return measure_walkable_intervals(robot.get_answers(start_time), start_time)[-1][1] - start_time


def measure_drive(robot: RenderedRobot, frames: list[FrameMessages]) -> list[tuple[str, str, str]]:
    robot.costmap_count = 0
    start_time = robot.play(frames, lambda elapsed_seconds: elapsed_seconds > DRIVE_SECONDS, SPEED)
    answers = robot.get_answers(start_time)
    walkable_seconds = sum(max(end - start, 0) for start, end in measure_walkable_intervals(answers, start_time))
    ages = [arrival_time - to_nanoseconds(terrain.header.stamp) / 1e9 for arrival_time, terrain in answers]
    if reasons := [terrain.reason for _, terrain in answers if terrain.reason]:
        print(f"The most frequent reason on the clear floor: {statistics.mode(reasons)}")
    return [
        ("Clear floor: walkable", f"{walkable_seconds / (answers[-1].arrival_time - start_time):.1%}", "99%"),
        ("Clear floor: 95th percentile of age", f"{1e3 * np.percentile(ages, 95):.0f} ms", "250 ms"),
        ("Costmap rate", f"{robot.costmap_count / DRIVE_SECONDS:.1f} Hz", "15 Hz"),
    ]


def run_live_benchmark(store: Path) -> None:
    teach_floor(store)
    clear = render_messages((), STILL_FRAME_COUNT)
    drive = render_messages((), LOOP_FRAME_COUNT, SPEED)
    hazards = {name: render_messages((element,), STILL_FRAME_COUNT) for name, (element, _) in HAZARDS.items()}
    isolate_dds_domain()
    parameters = {"store": str(store), "camera_height": RIG.height, "camera_pitch": RIG.pitch}
    graph = describe_graph(COLOR_TOPIC, parameters, GraphOptions(DEPTH_TOPIC, odom_topic=ODOMETRY_TOPIC))
    rows = []
    with GraphClient() as client, Supervisor(graph):
        robot = RenderedRobot(client)
        robot.play(clear, lambda elapsed_seconds: bool(client.objects) or elapsed_seconds > STARTUP_TIMEOUT_SECONDS)
        for name, (_, target_seconds) in HAZARDS.items():
            seconds = [measure_reaction(robot, clear, hazards[name]) for _ in range(TRIAL_COUNT)]
            result = f"{statistics.median(seconds):.2f} s, at worst {max(seconds):.2f} s"
            rows.append((f"{name}: still walkable for", result, f"{target_seconds} s"))
        robot.play_until_walkable(clear)
        rows += measure_drive(robot, drive)
    print_table(("Scene", "Measured", "Target"), rows)
