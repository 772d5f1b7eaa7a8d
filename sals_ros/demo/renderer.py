"""A seeded RGB-D ray caster for the scenes of `world`.

    rig = Rig(make_camera(640, 480), height=0.9, pitch=40, sway=1.5)
    frame = render_rgbd(scene, rig, Pose.from_planar(x=0.5 * seconds), seconds)

The scene's frame is the odometry frame. The same arguments always give the same frame.
"""

import itertools
import math
from dataclasses import dataclass, field
from functools import cache

import cv2
import numpy as np
from skimage import data

from sals_ros.demo.world import SURFACES, Block, Patch, Pit, Scene
from sals_ros.mapping.camera_model import CameraModel
from sals_ros.mapping.pose import Pose

START_STAMP = 1_700_000_000 * 10**9
SKY = SURFACES.index("sky")
TEXTURE_SIZE = 512
TEXELS_PER_METER = 340
TEXTURES = {  # the photograph in skimage.data and its RGB gain
    "brick": ("brick", (1.3, 0.85, 0.7)),
    "grass": ("grass", (0.7, 1.1, 0.5)),
    "gravel": ("gravel", (1.0, 1.0, 1.0)),
    "tiles": ("checkerboard", (0.6, 0.75, 1.0)),
    "carpet": ("immunohistochemistry", (1.0, 0.6, 0.9)),
    "cardboard": ("moon", (1.7, 1.3, 0.8)),
}
SKY_COLOR = (190, 210, 235)
SIDE_BRIGHTNESS = 0.7  # of vertical faces
GAIT_FREQUENCY = 1.6  # Hz
NOISE_CORRELATION_PIXELS = 8  # stereo matching errs alike across its window
DROPOUT_PIXELS = 2  # side of a cluster of missing pixels


def make_camera(width: int = 640, height: int = 480, field_of_view: float = 62.7) -> CameraModel:
    """Return a pinhole camera. `field_of_view` is horizontal, in degrees."""
    focal_length = width / 2 / math.tan(math.radians(field_of_view) / 2)
    return CameraModel((height, width), (focal_length, focal_length), ((width - 1) / 2, (height - 1) / 2))


@dataclass(frozen=True)
class Rig:
    """A depth camera and its mounting, in metres and degrees."""

    camera: CameraModel = field(default_factory=make_camera)
    height: float = 0.9
    pitch: float = 40.0
    roll: float = 0.0
    sway: float = 0.0  # amplitude of the pitch of a walking robot; roll and height vary with it
    noise: float = 0.002  # standard deviation of the depth at 1 m; it grows with the square of the depth
    dropout: float = 0.01  # fraction of the pixels without depth
    max_range: float = 10.0

    def get_camera_pose(self, seconds: float = 0.0) -> Pose:
        """Return the true camera pose. At time 0 it is the nominal mounting."""
        phase = 2 * math.pi * GAIT_FREQUENCY * seconds
        offset = self.sway * math.sin(phase)
        roll_offset = self.sway / 2 * math.sin(phase / 2)
        return Pose.from_mounting(self.height + 0.005 * offset, self.pitch + offset, self.roll + roll_offset)


@dataclass(frozen=True, eq=False)
class SyntheticFrame:
    stamp: int  # nanoseconds
    depth: np.ndarray  # HxW float32 metres along the optical axis; NaN where invalid
    truth: np.ndarray  # HxW uint8 index into SURFACES
    camera_pose: Pose  # the true one, with the sway
    odometry_pose: Pose
    points: np.ndarray  # 3xHxW true positions in the scene

    def render_image(self) -> np.ndarray:
        """Return the HxWx3 RGB image."""
        x, y, z = self.points
        map_x = wrap_texture_coordinate(y)
        map_y = wrap_texture_coordinate(x + z) + self.truth * np.float32(TEXTURE_SIZE)
        image = cv2.remap(load_texture_atlas(), map_x, map_y, cv2.INTER_LINEAR)
        step_x, step_y, step_z = (np.abs(np.diff(axis, axis=0, append=axis[-1:])) for axis in self.points)
        is_side = (step_z > step_x + step_y) & (self.truth != SKY)
        return cv2.copyTo(cv2.convertScaleAbs(image, alpha=SIDE_BRIGHTNESS), is_side.view(np.uint8), image)


def wrap_texture_coordinate(meters: np.ndarray) -> np.ndarray:
    periods = meters * np.float32(TEXELS_PER_METER / (TEXTURE_SIZE - 1))
    return (periods - np.floor(periods)) * np.float32(TEXTURE_SIZE - 1)


@cache
def load_texture_atlas() -> np.ndarray:
    """Return the RGB textures of `SURFACES`, stacked vertically."""
    textures = []
    for surface in SURFACES[:SKY]:
        name, gain = TEXTURES[surface]
        photograph = cv2.resize(getattr(data, name)(), (TEXTURE_SIZE, TEXTURE_SIZE))
        textures.append(np.atleast_3d(photograph) * gain)
    textures.append(np.broadcast_to(SKY_COLOR, textures[0].shape))
    return np.vstack(textures).clip(0, 255).astype(np.uint8)


def render_rgbd(scene: Scene, rig: Rig, odometry_pose: Pose, seconds: float = 0.0, seed: int = 0) -> SyntheticFrame:
    """Render `scene` at time `seconds`, from a robot at `odometry_pose`."""
    camera_pose = rig.get_camera_pose(seconds)
    pose = odometry_pose @ camera_pose
    origin = pose.translation.astype(np.float32)
    directions = np.array(cv2.split(cv2.transform(rig.camera.get_rays(rig.camera.shape), pose.rotation)))
    with np.errstate(divide="ignore", invalid="ignore"):
        depth, truth, has_depth = cast_floor(scene, origin, directions)
        for block in scene.elements:
            if isinstance(block, Block):
                block_origin = origin - np.array([*block.velocity, 0], np.float32) * np.float32(seconds)
                window = find_window(block, Pose(pose.rotation, block_origin), rig.camera)
                entry, leave = intersect_block(block, block_origin, directions[:, *window])
                is_hit = (entry > 0) & (entry <= leave) & (entry < depth[window])
                np.copyto(depth[window], entry, where=is_hit)
                truth[window][is_hit] = SURFACES.index(block.surface or scene.floor)
                has_depth[window] |= is_hit
    truth[np.isinf(depth)] = SKY
    points = directions * np.fmin(depth, 1000) + origin[:, None, None]
    depth[~has_depth | (depth > rig.max_range)] = np.nan
    elapsed = round(seconds * 1e9)
    measured_depth = add_sensor_noise(depth, rig, np.random.default_rng([seed, abs(elapsed)]))
    return SyntheticFrame(START_STAMP + elapsed, measured_depth, truth, camera_pose, odometry_pose, points)


def cast_floor(scene: Scene, origin: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the depth (infinite for a miss), the surface indices and the depth mask of the floor and its pits."""
    depth = -origin[2] / directions[2]
    x = origin[0] + directions[0] * depth
    y = origin[1] + directions[1] * depth
    is_floor = depth > 0
    depth[~is_floor] = np.inf
    truth = np.full(depth.shape, SURFACES.index(scene.floor), np.uint8)
    has_depth = np.ones(depth.shape, bool)
    for element in scene.elements:
        if isinstance(element, Block):
            continue
        is_inside = is_floor & (x >= element.x[0]) & (x < element.x[1]) & (y >= element.y[0]) & (y < element.y[1])
        if isinstance(element, Patch):
            truth[is_inside] = SURFACES.index(element.surface or scene.floor)
            has_depth[is_inside] = element.has_depth
        elif isinstance(element, Pit):
            is_in_cavity = is_inside | (origin[2] <= 0)
            cavity = Block(element.x, element.y, (-element.depth, 0))
            leave = intersect_block(cavity, origin, directions[:, is_in_cavity])[1]
            depth[is_in_cavity] = np.where(directions[2][is_in_cavity] < 0, leave, np.inf)
    return depth, truth, has_depth


def intersect_block(block: Block, origin: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the depths at which the 3x... rays enter and leave `block`. A ray misses it if the first is greater."""
    gradient = math.tan(math.radians(block.incline))
    sheared_origin = (origin[0], origin[1], origin[2] - gradient * (origin[0] - block.x[0]))
    sheared_directions = (directions[0], directions[1], directions[2] - gradient * directions[0])
    entry = np.full(directions.shape[1:], -np.inf, np.float32)
    leave = -entry
    for bounds, start, direction in zip((block.x, block.y, block.z), sheared_origin, sheared_directions, strict=True):
        first, second = ((bound - start) / direction for bound in bounds)
        np.maximum(entry, np.minimum(first, second), out=entry)
        np.minimum(leave, np.maximum(first, second), out=leave)
    return entry, leave


def find_window(block: Block, pose: Pose, camera: CameraModel) -> tuple[slice, slice]:
    """Return the rows and columns that can show `block` to a camera at `pose`."""
    corners = pose.invert().transform_points(np.array(list(itertools.product(block.x, block.y, block.z))))
    if block.incline or camera.distortion or corners[:, 2].min() <= 0:
        return np.s_[:, :]
    pixels = corners[:, :2] / corners[:, 2:] * camera.focal_length + camera.principal_point
    x0, y0 = pixels.min(0).clip(0, None).astype(int)
    x1, y1 = (pixels.max(0) + 2).clip(0, None).astype(int)
    return np.s_[y0:y1, x0:x1]


def add_sensor_noise(depth: np.ndarray, rig: Rig, rng: np.random.Generator) -> np.ndarray:
    """Add an error of which half the variance is spatially correlated, and remove clusters of pixels."""
    height, width = depth.shape

    def get_reduced_shape(factor: int) -> tuple[int, int]:
        return math.ceil(height / factor), math.ceil(width / factor)

    if rig.noise:
        correlated = rng.standard_normal(get_reduced_shape(NOISE_CORRELATION_PIXELS), np.float32)
        error = cv2.resize(correlated, (width, height)) + 0.7 * rng.standard_normal(depth.shape, np.float32)
        depth = depth + rig.noise * depth * depth * error
    if rig.dropout:
        is_missing = rng.random(get_reduced_shape(DROPOUT_PIXELS), np.float32) < rig.dropout
        depth[cv2.resize(is_missing.view(np.uint8), (width, height), interpolation=cv2.INTER_NEAREST) > 0] = np.nan
    return depth
