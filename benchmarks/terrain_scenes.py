"""Seeded drives through rendered scenes, with a random camera, mounting, noise, speed and label latency."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sals_ros.core.segmentation import Segmentation
from sals_ros.core.settings import LocatorSettings
from sals_ros.demo.renderer import Rig, make_camera, render_rgbd
from sals_ros.demo.world import (
    SURFACES,
    WIDE,
    Block,
    Element,
    Patch,
    Pit,
    Scene,
    make_box,
    make_overhang,
    make_post,
    make_ramp,
    make_stairs,
)
from sals_ros.mapping.grid_window import dilate_mask
from sals_ros.mapping.pose import Pose
from sals_ros.mapping.terrain import Terrain
from sals_ros.mapping.terrain_mapper import TerrainMapper
from sals_ros.mapping.traversability import TerrainTable, TraversabilityPolicy

CLASSES = [(1, "gravel", "normal"), (2, "brick", "careful"), (3, "tiles", "avoid")]  # other surfaces are unknown
RESOLUTIONS = ((320, 240), (424, 240), (640, 360), (640, 480), (848, 480))
FRAME_RATE_HZ = 10
FRAME_COUNT = 7
LABEL_PERIOD_FRAMES = 2
PATCH_COLUMN_COUNT = 22  # of the segmenter's backbone; an unknown speck covers one patch

type SceneBuilder = Callable[[float, float, Rig], tuple[Element, ...]]  # from the position (x, y) of the feature

HAZARDS: dict[str, SceneBuilder] = {
    "30 cm box": lambda x, y, rig: (make_box(x, y),),
    "20 cm box": lambda x, y, rig: (make_box(x, y, 0.2),),
    "4 cm post": lambda x, y, rig: (make_post(x, y),),
    "Crossing box": lambda x, y, rig: (make_box(x, -0.3, velocity=(0, 1)),),
    "50 cm pit": lambda x, y, rig: (Pit((x, x + 0.5), (y - 0.25, y + 0.25)),),
    "25 cm trench": lambda x, y, rig: (Pit((x, x + 0.25)),),
    "18 cm kerb up": lambda x, y, rig: make_stairs(x, 0.18, step_count=1),
    "18 cm kerb down": lambda x, y, rig: make_stairs(x, -0.18, step_count=1),
    "Drop along one side": lambda x, y, rig: (Pit((x, 50), (0.2, 20), 0.3),),
    "Stairs up": lambda x, y, rig: make_stairs(x),
    "Stairs down": lambda x, y, rig: make_stairs(x, -0.17),
    "22 degree ramp up": lambda x, y, rig: make_ramp(x, 22),
    "22 degree ramp down": lambda x, y, rig: make_ramp(x, -22),
    "Overhang": lambda x, y, rig: (make_overhang(x, 0.2),),
    "25 cm strip without depth": lambda x, y, rig: (Patch((x, x + 0.25), has_depth=False),),
    "50 cm unknown patch": lambda x, y, rig: (Patch((x, x + 0.5), (y - 0.25, y + 0.25), "carpet"),),
    "50 cm forbidden patch": lambda x, y, rig: (Patch((x, x + 0.5), (y - 0.25, y + 0.25), "tiles"),),
}
CLEAR_SCENES: dict[str, SceneBuilder] = {
    "Level floor": lambda x, y, rig: (),
    "Two walkable classes": lambda x, y, rig: (Patch((x, 50), surface="brick"),),
    "Between walls 1.1 m apart": lambda x, y, rig: tuple(
        Block((-5, 50), sides, (0, 2), "cardboard") for sides in ((0.55, 0.7), (-0.7, -0.55))
    ),
    "Box and pit beside the path": lambda x, y, rig: (
        make_box(x, 0.7, surface="cardboard"),
        Pit((x, x + 0.5), (-1.1, -0.55)),
    ),
    "Wall beyond look_far": lambda x, y, rig: (Block((3.4, 3.6), WIDE, (0, 2), "cardboard"),),
    "Lintel above the robot": lambda x, y, rig: (make_overhang(x, rig.height + 0.5),),
    "5 cm plank": lambda x, y, rig: (Block((x, x + 0.2), WIDE, (0, 0.05)),),
    "10 cm kerb up": lambda x, y, rig: make_stairs(x, 0.1, step_count=1),
    "10 cm kerb down": lambda x, y, rig: make_stairs(x, -0.1, step_count=1),
    "10 degree ramp up": lambda x, y, rig: make_ramp(x, 10),
    "5 degree ramp down": lambda x, y, rig: make_ramp(x, -5),
}


def build_policy() -> TraversabilityPolicy:
    policy = TraversabilityPolicy(TerrainTable.read())
    policy.set_classes(CLASSES)
    policy.set_merged_classes([])
    return policy


def segment_truth(truth: np.ndarray, revision: int = 0) -> Segmentation:
    """Return the labels that a perfect segmenter that knows `CLASSES` gives for a rendered `truth`."""
    class_ids = np.zeros(len(SURFACES), np.uint16)
    for class_id, name, _ in CLASSES:
        class_ids[SURFACES.index(name)] = class_id
    return Segmentation(class_ids[truth[::2, ::2]], (truth.shape[0], truth.shape[1]), revision)


def add_label_artifacts(class_ids: np.ndarray, truth: np.ndarray, rng: np.random.Generator) -> None:
    """Make unknown one patch at random, the seam between the walkable classes, and a halo around walls and sky."""
    side = class_ids.shape[1] // PATCH_COLUMN_COUNT
    has_halo = np.isin(truth[::2, ::2], [SURFACES.index("cardboard"), SURFACES.index("sky")])
    class_ids[dilate_mask(has_halo, side)] = 0
    class_ids[dilate_mask(class_ids == 1, side // 4) & dilate_mask(class_ids == 2, side // 4)] = 0
    row, column = rng.integers(0, np.subtract(class_ids.shape, side))
    class_ids[row : row + side, column : column + side] = 0


@dataclass(frozen=True)
class Drive:
    """A straight drive that ends at the scene's origin. The mapper is given the nominal mounting, without the sway."""

    seed: int
    rig: Rig
    speed: float
    odometry_origin: Pose | None  # of the scene in the odometry frame; None without odometry
    label_delay_frames: int
    feature_position: tuple[float, float]

    @classmethod
    def from_seed(cls, seed: int) -> "Drive":
        """Draw a drive in whose every frame the camera sees the feature up to 0.25 m above the floor."""
        rng = np.random.default_rng(seed)
        while True:
            camera = make_camera(*RESOLUTIONS[rng.integers(len(RESOLUTIONS))], rng.uniform(58, 90))
            height, pitch, roll, sway = rng.uniform((0.3, 5, -3, 0), (1.5, 60, 3, 2.5)).tolist()
            half_angle = math.degrees(math.atan(camera.shape[0] / 2 / camera.focal_length[1])) - sway - 2
            speed = rng.uniform(0, 1.2)
            nearest = max(height / math.tan(math.radians(pitch + half_angle)) + 0.15, 0.6)
            farthest = min((height - 0.25) / math.tan(math.radians(max(pitch - half_angle, 0.1))), 2.4)
            farthest -= speed * FRAME_COUNT / FRAME_RATE_HZ
            if nearest < farthest:
                break
        roll += 180 * (rng.random() < 0.1)
        rig = Rig(camera, height, pitch, roll, sway, noise=rng.uniform(0.001, 0.008), dropout=rng.uniform(0, 0.15))
        origin = Pose.from_planar(*rng.uniform(-100, 100, 3)) if rng.random() < 0.7 else None
        position = (rng.uniform(nearest, farthest), rng.uniform(-0.25, 0.25))
        return cls(seed, rig, speed, origin, int(rng.integers(1, 4)), position)

    def run(self, build_scene: SceneBuilder, mapper: TerrainMapper | None = None) -> list[Terrain]:
        """Return the terrain at each frame from the first labels on."""
        mapper = mapper or TerrainMapper(LocatorSettings(), build_policy())
        scene = Scene("gravel", build_scene(*self.feature_position, self.rig))
        rng = np.random.default_rng(self.seed)
        frames = []
        terrains = []
        for index in range(FRAME_COUNT):
            pose = Pose.from_planar(self.speed * (index + 1 - FRAME_COUNT) / FRAME_RATE_HZ)
            frame = render_rgbd(scene, self.rig, pose, index / FRAME_RATE_HZ, self.seed)
            frames.append(frame)
            odometry_pose = self.odometry_origin and self.odometry_origin @ pose
            mapper.add_depth(frame.stamp, frame.depth, self.rig.camera, self.rig.get_camera_pose(), odometry_pose)
            if (labeled_index := index - self.label_delay_frames) < 0:
                continue
            if labeled_index % LABEL_PERIOD_FRAMES == 0:
                segmentation = segment_truth(frames[labeled_index].truth)
                add_label_artifacts(segmentation.class_ids, frames[labeled_index].truth, rng)
                mapper.add_segmentation(frames[labeled_index].stamp, segmentation)
            terrains.append(mapper.get_terrain())
        return terrains
