"""Clips with ground truth in every frame, held in memory: read from a data set, or rendered."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from sals_ros.core.class_mask import UNLABELED
from sals_ros.core.errors import SalsError
from sals_ros.core.mask import Mask
from sals_ros.evaluation.davis import compute_object_iou, find_clips, read_labeled_frames
from sals_ros.runtime.calibration_images import load_sample_images, sample_crops

MAX_FRAME_COUNT = 50  # read from each clip
RENDERED_SHAPE = (480, 640)
ORBIT_FRAME_COUNT = 45


@dataclass
class Clip:
    """`images` are HxWx3 RGB; `labels` are HxW, with 0 for background and object ids from 1."""

    name: str
    images: list[np.ndarray]
    labels: list[np.ndarray]

    @property
    def object_ids(self) -> list[int]:
        """The objects of the first frame."""
        return [value for value in np.unique(self.labels[0]).tolist() if value not in (0, UNLABELED)]

    def get_mask(self, frame_index: int, object_id: int = 1) -> Mask:
        mask = Mask.from_array(self.labels[frame_index] == object_id)
        if mask is None:
            raise SalsError(f"clip '{self.name}' has no object_id={object_id} at frame_index={frame_index}")
        return mask

    def compute_iou(self, mask: Mask | None, frame_index: int, object_id: int) -> float:
        return compute_object_iou(mask, self.labels[frame_index], object_id)


def read_clips(directory: Path) -> Iterator[Clip]:
    """Yield the first `MAX_FRAME_COUNT` frames of each clip in a directory with the DAVIS layout."""
    for name, directories in find_clips(directory).items():
        frames = list(islice(read_labeled_frames(*directories), MAX_FRAME_COUNT))
        labels = [truth for _, truth in frames if truth is not None]
        clip = Clip(name, [frame.image for frame, _ in frames], labels)
        if len(labels) < max(len(frames), 2) or not clip.object_ids:
            raise SalsError(f"clip '{name}' needs two or more frames, a mask for each, and an object in the first")
        yield clip


def render_clip(object_count: int, frame_count: int = ORBIT_FRAME_COUNT) -> Clip:
    """Return textured ellipses on a grid. Each orbits, turns and changes shape, over a background that pans."""
    height, width = RENDERED_SHAPE
    column_count = math.ceil(math.sqrt(object_count * width / height)) if object_count > 1 else 1
    cell_size = np.array([width / column_count, height / math.ceil(object_count / column_count)])
    radius = 0.22 * cell_size.min()
    background = cv2.resize(load_sample_images()[-1], (2 * width, height))
    textures = sample_crops(object_count, 2 * round(radius))
    disc = cv2.circle(np.zeros(textures.shape[1:3], np.uint8), (round(radius),) * 2, round(radius) - 1, 1, -1)
    clip = Clip(f"rendered, {object_count} object{'s' * (object_count > 1)}", [], [])
    for frame_index in range(frame_count):
        image = np.roll(background, 3 * frame_index, 1)[:, :width].copy()
        labels = np.zeros(RENDERED_SHAPE, np.uint8)
        for index, texture in enumerate(textures):
            phase = 2 * math.pi * frame_index / ORBIT_FRAME_COUNT + index
            direction = np.array([math.cos(phase), math.sin(phase)])
            center = (np.array(divmod(index, column_count)[::-1]) + 0.5) * cell_size + 0.9 * radius * direction
            linear = cv2.getRotationMatrix2D((0, 0), 25 * direction[1], 1)[:, :2] * (1 + 0.15 * direction)
            transform = np.c_[linear, center - linear @ (radius, radius)]
            pixels = cv2.warpAffine(disc, transform, (width, height)) > 0
            image[pixels] = cv2.warpAffine(texture, transform, (width, height))[pixels]
            labels[pixels] = index + 1
        clip.images.append(image)
        clip.labels.append(labels)
    return clip
