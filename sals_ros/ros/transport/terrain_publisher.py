"""The terrain topic, which repeats the latest assessment until it expires."""

import math
import threading
import time
from typing import Any, NamedTuple

from rclpy.duration import Duration
from std_msgs.msg import Header

from sals_ros import msg
from sals_ros.mapping.terrain import Terrain
from sals_ros.ros.nodes.base import SalsNode
from sals_ros.ros.transport.lazy_publishers import LazyPublisher

PUBLISH_PERIOD_SECONDS = 0.1
MESSAGE_LIFETIME_SECONDS = 0.3  # a subscriber tolerates one lost message


class Assessment(NamedTuple):
    terrain: Terrain
    header: Any
    capture_time: float  # of the depth frame, in seconds on the monotonic clock


class TerrainPublisher:
    def __init__(self, node: SalsNode, initial_reason: str) -> None:
        self._node = node
        self._publisher = LazyPublisher(node, msg.Terrain, "terrain")
        self._latest = Assessment(Terrain(initial_reason), Header(), math.inf)
        self._published_answer: tuple[Any, ...] = ()
        self._lock = threading.Lock()  # keeps an older answer from being published after a newer one
        node.add_timer(PUBLISH_PERIOD_SECONDS, self._publish)

    @property
    def has_subscribers(self) -> bool:
        return self._publisher.has_subscribers

    def update_terrain(self, terrain: Terrain, header: Any, capture_time: float) -> None:
        """Replace the assessment, and publish it at once if it changes whether or how the robot may walk."""
        self._latest = Assessment(terrain, header, capture_time)
        self._publish(only_on_change=True)

    def _publish(self, only_on_change: bool = False) -> None:
        with self._lock:
            terrain, header, capture_time = self._latest
            age = time.monotonic() - capture_time
            remaining_seconds = self._node.settings.max_age - age
            if remaining_seconds <= 0:
                cause = f"the newest depth frame is {age:.1f} s old"
                terrain = Terrain(f"stale: {cause if math.isfinite(age) else 'the stamps have not advanced'}")
            answer = (terrain.walkable, terrain.gait)
            if not only_on_change or answer != self._published_answer:
                self._published_answer = answer
                self._publisher.publish(lambda: self._build_message(terrain, header, remaining_seconds))

    def _build_message(self, terrain: Terrain, header: Any, remaining_seconds: float) -> Any:
        walkable_gait = terrain.gait if terrain.walkable else None
        lifetime = min(MESSAGE_LIFETIME_SECONDS, remaining_seconds) if walkable_gait else MESSAGE_LIFETIME_SECONDS
        return msg.Terrain(
            header=header,
            label=terrain.label,
            walkable=terrain.walkable,
            reason=terrain.reason,
            distance=terrain.distance,
            ahead=terrain.ahead,
            slope=terrain.slope,
            gait=terrain.gait.name if terrain.gait else "",
            step_length=walkable_gait.step_length if walkable_gait else 0.0,
            speed=walkable_gait.speed if walkable_gait else 0.0,
            valid_until=(self._node.get_clock().now() + Duration(seconds=lifetime)).to_msg(),
            free_distance=terrain.free_distance,
        )
