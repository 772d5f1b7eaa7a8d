"""The demo's obstacle course: a simulated robot on gravel that moves only as the terrain answer allows."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sals_ros.core.settings import CONFIG_DIRECTORY
from sals_ros.demo.renderer import Rig, SyntheticFrame, render_rgbd
from sals_ros.demo.world import Patch, Scene, make_box
from sals_ros.mapping.pose import Pose
from sals_ros.mapping.terrain import Terrain

RIG = Rig(height=0.9, pitch=55, sway=1.0)
SETTINGS: dict[str, Any] = {
    "terrains": str(CONFIG_DIRECTORY / "demo_terrains.yaml"),
    "camera_height": RIG.height,
    "camera_pitch": RIG.pitch,
    "look_far": 0.9,
}
FRAME_SECONDS = 0.2
STOP_FRAME_COUNT = 5  # consecutive frames that are not walkable and make a stop
MAX_FRAME_COUNT = 120
MAX_STOP_ERROR_METERS = 0.4  # between the reported free distance and the distance to the hazard
UNKNOWN_CAUSE = "unknown"
FLOOR = "gravel"
BOX_X = 1.7
PATCH_X = 2.7
PATCH = Patch((PATCH_X, PATCH_X + 3), surface="tiles")


class Hazard(NamedTuple):
    description: str
    x: float  # of its near edge
    cause: str  # a part of the reason that it must give
    scene: Scene


HAZARDS = (
    Hazard("a box", BOX_X, "obstacle", Scene(FLOOR, (PATCH, make_box(BOX_X, 0.1, surface="cardboard")))),
    Hazard("an unknown surface", PATCH_X, UNKNOWN_CAUSE, Scene(FLOOR, (PATCH,))),
)


@dataclass
class Course:
    """Each hazard is removed once the robot has stopped for it. The course ends at the stop for the last one."""

    position: float = 0.0
    frame_count: int = 0
    remaining_hazards: list[Hazard] = field(default_factory=lambda: list(HAZARDS))
    _due_stop_count: int = 0  # consecutive frames
    _false_stop_count: int = 0

    @property
    def seconds(self) -> float:
        return self.frame_count * FRAME_SECONDS

    @property
    def is_running(self) -> bool:
        hazards = self.remaining_hazards
        return bool(hazards) and self.position < hazards[0].x and self.frame_count < MAX_FRAME_COUNT

    @property
    def needs_lesson(self) -> bool:
        """Whether the robot has stopped because the floor itself is unknown."""
        return self._false_stop_count == STOP_FRAME_COUNT

    def render_frame(self) -> SyntheticFrame:
        return render_rgbd(self.remaining_hazards[0].scene, RIG, Pose.from_planar(self.position), self.seconds)

    def advance(self, terrain: Terrain) -> Hazard | None:
        """Obey `terrain` for one frame. Return the hazard if the robot has now stopped for it."""
        hazard = self.remaining_hazards[0]
        is_located = abs(self.position + terrain.free_distance - hazard.x) < MAX_STOP_ERROR_METERS
        is_due_stop = is_located and hazard.cause in terrain.reason
        is_false_stop = not is_due_stop and UNKNOWN_CAUSE in terrain.reason
        self._due_stop_count = self._due_stop_count + 1 if is_due_stop else 0
        self._false_stop_count = self._false_stop_count % STOP_FRAME_COUNT + 1 if is_false_stop else 0
        self.frame_count += 1
        if terrain.walkable and terrain.gait:
            self.position += terrain.gait.speed * FRAME_SECONDS
        if self._due_stop_count < STOP_FRAME_COUNT:
            return None
        self._due_stop_count = 0
        return self.remaining_hazards.pop(0)
