"""A robot's walk over scikit-image's photographs of brick, grass and gravel, with exact depth and ground truth."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from skimage import data

from sals_ros.core.frame import resize_image
from sals_ros.demo.messages import (
    CAMERA_FRAME,
    CAMERA_INFO_TOPIC,
    COLOR_TOPIC,
    DEPTH_TOPIC,
    build_camera_messages,
    encode_png,
)
from sals_ros.demo.renderer import START_STAMP
from sals_ros.io.bags.writer import BagWriter
from sals_ros.io.csv_io import open_csv_writer
from sals_ros.mapping.camera_model import CameraModel

SURFACES = ("brick", "grass", "gravel")
WIDTH = 640
HEIGHT = 480
FOCAL_LENGTH = 525.0  # pixels
CAMERA = CameraModel((HEIGHT, WIDTH), (FOCAL_LENGTH, FOCAL_LENGTH), (WIDTH / 2, HEIGHT / 2))
FRAME_RATE = 10  # Hz
SPEED = 0.8  # metres per second
SURFACE_LENGTH = 3.2  # metres
TEXELS_PER_METER = 340
LAP_FRAME_COUNT = round(len(SURFACES) * SURFACE_LENGTH / SPEED * FRAME_RATE)
GREY_TOPIC = "/camera/grey/compressed"
TRUTH_TOPIC = "/camera/truth/compressed"


@dataclass(frozen=True)
class RenderedFrame:
    stamp: int
    image: np.ndarray  # RGB
    depth: np.ndarray  # metres along the optical axis
    truth: np.ndarray  # index into SURFACES

    @property
    def gazed_surface(self) -> str:
        return SURFACES[self.truth[HEIGHT // 2, WIDTH // 2]]


@cache
def load_textures() -> list[np.ndarray]:
    return [getattr(data, name)() for name in SURFACES]


def render_frame(index: int) -> RenderedFrame:
    """The camera bobs, pitches and rolls with each step. Each lap takes another path, heading and brightness."""
    seconds = index / FRAME_RATE
    lap = index // LAP_FRAME_COUNT
    gait_phase = 2 * np.pi * 1.6 * seconds
    height = 0.9 + 0.015 * np.sin(gait_phase)
    pitch, roll, yaw = np.radians([55 + 1.5 * np.sin(gait_phase), 2 * np.sin(gait_phase / 2), 12 * np.sin(2 * lap)])
    # From optical axes (right, down, forward) to the ground's (right, ahead, up).
    rotation = cv2.Rodrigues(np.array([0, 0, yaw]))[0] @ cv2.Rodrigues(np.array([-np.pi / 2 - pitch, 0, 0]))[0]
    direction = cv2.transform(CAMERA.get_rays(CAMERA.shape), rotation @ cv2.Rodrigues(np.array([0, 0, roll]))[0])
    depth = (-height / direction[..., 2]).astype(np.float32)
    right = direction[..., 0] * depth + np.float32(0.75 + 0.5 * lap)
    ahead = direction[..., 1] * depth + np.float32(SPEED * seconds - 0.2)
    truth = (ahead // SURFACE_LENGTH % len(SURFACES)).astype(np.uint8)
    grey = np.zeros((HEIGHT, WIDTH), np.uint8)
    for surface_index in np.flatnonzero(np.bincount(truth.ravel())):
        texture = load_textures()[surface_index]
        texture_coordinates = (coordinate * TEXELS_PER_METER % len(texture) for coordinate in (right, ahead))
        np.copyto(
            grey,
            cv2.remap(texture, *texture_coordinates, cv2.INTER_LINEAR, None, cv2.BORDER_WRAP),
            where=truth == surface_index,
        )
    image = cv2.cvtColor(cv2.convertScaleAbs(grey, alpha=1 - 0.15 * (lap % 2)), cv2.COLOR_GRAY2RGB)
    return RenderedFrame(START_STAMP + index * 10**9 // FRAME_RATE, image, depth, truth)


def write_walk(bag: Path, truth: Path, frame_count: int = 2 * LAP_FRAME_COUNT) -> Iterator[int]:
    """Write a ROS 2 bag and a CSV of the surface under the gaze point, and yield each frame index."""
    with BagWriter(bag) as writer, open_csv_writer(truth, ("frame", "label")) as csv_writer:
        for index in range(frame_count):
            frame = render_frame(index)
            messages = build_camera_messages(writer, frame.stamp, frame.image, frame.depth, CAMERA)
            for topic in (COLOR_TOPIC, DEPTH_TOPIC, CAMERA_INFO_TOPIC):
                writer.write(topic, messages[topic])
            header = writer.build_header(frame.stamp, CAMERA_FRAME)
            grey = 255 - resize_image(frame.image[..., 0], WIDTH // 2, HEIGHT // 2)  # inverted, unlike the colour
            writer.write_compressed_image(GREY_TOPIC, header, "mono8; png compressed mono8", encode_png(grey))
            writer.write_compressed_image(TRUTH_TOPIC, header, "mono8; png compressed mono8", encode_png(frame.truth))
            csv_writer.writerow([index, frame.gazed_surface])
            yield index
