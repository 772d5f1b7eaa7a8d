"""A task whose batches are the frozen trunk's activations, computed once and memory-mapped."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
import torch

from sals_ros.core.progress import Progress
from sals_ros.runtime.engine import Engine
from sals_ros.segmentation.drmn.dinov2.input_encoding import encode_values, halve_image
from sals_ros.segmentation.drmn.sensor import ENCODER_STRIDE_PX, OUTPUT_STRIDE_PX
from sals_ros.segmentation.drmn.training.batches import (
    MAX_BRIGHTNESS_CHANGE,
    MAX_CONTRAST_CHANGE,
    MAX_ZOOM,
    Batch,
    Task,
)
from sals_ros.segmentation.drmn.training.record_file import map_records

TARGET_VIEW_COUNT = 500  # of a task; a smaller one gets several augmented views of each image
MAX_VIEWS_PER_IMAGE = 4
TOKEN_CROP_FRACTION = 0.75  # of each side of the token grid


@dataclass(frozen=True)
class CachedTask(Task):
    views: np.ndarray  # images x views records of "image", "layers" and "labels", in the order of `indices`

    @classmethod
    def from_task(cls, task: Task, trunk: Engine, max_view_count: int, progress: Progress) -> "CachedTask":
        """Run `trunk` on up to `max_view_count` views of each image. The first view is the image itself."""
        view_count = min(max_view_count, MAX_VIEWS_PER_IMAGE, math.ceil(TARGET_VIEW_COUNT / len(task.indices)))
        keys = [(index, view_index) for index in task.indices for view_index in range(view_count)]
        views = map_records(encode_view(task, trunk, *key) for key in progress(keys, "Encoding", len(keys)))
        return cls(task.sensor, task.dataset, task.indices, views.reshape(-1, view_count))

    def load_batch(self, dataset_indices: np.ndarray, device: torch.device) -> Batch:
        views = self.views[np.searchsorted(self.indices, dataset_indices), 0]
        inputs = tuple(torch.tensor(views[field], device=device) for field in ("image", "layers"))
        return Batch(inputs, torch.tensor(self.dataset.labels[dataset_indices], device=device).long())

    def load_augmented_batch(self, dataset_indices: np.ndarray, device: torch.device) -> Batch:
        """Return a random window of the tokens of a random view of each image."""
        grid_shape = np.array(self.dataset.labels.shape[1:]) // ENCODER_STRIDE_PX
        window_shape = np.ceil(TOKEN_CROP_FRACTION * grid_shape).astype(int)
        token_indices = 1 + np.arange(grid_shape.prod()).reshape(grid_shape)
        crops = []
        for row in np.searchsorted(self.indices, dataset_indices):
            view = self.views[row, int(torch.randint(self.views.shape[1], ()))]
            corner = (torch.rand(2).numpy() * (grid_shape - window_shape + 1)).astype(int)
            image, indices, labels = (
                crop_window(array, corner, window_shape, len(array) // grid_shape[0])
                for array in (view["image"], token_indices, view["labels"])
            )
            crops.append((image, view["layers"].take([0, *indices.ravel()], 1), labels))
        images, layers, label_batch = (
            torch.from_numpy(np.stack(arrays)).to(device) for arrays in zip(*crops, strict=True)
        )
        return Batch((images, layers), label_batch.long())


def crop_window(array: np.ndarray, corner: np.ndarray, shape: np.ndarray, scale: int) -> np.ndarray:
    """Crop `array`, which has `scale` elements per token, to the window of `shape` tokens at `corner`."""
    (top, left), (bottom, right) = scale * corner, scale * (corner + shape)
    return array[top:bottom, left:right]


def encode_view(task: Task, trunk: Engine, index: int, view_index: int) -> dict[str, np.ndarray]:
    """Odd views are mirrored. From the third on, views are also zoomed and change contrast and brightness."""
    values = task.dataset.values[index]
    labels = task.dataset.labels[index]
    if view_index % 2:
        values = values[:, ::-1]
        labels = labels[:, ::-1]
    image = encode_values(np.ascontiguousarray(values), task.sensor)
    shape = np.array(labels.shape)
    if view_index > 1:
        rng = np.random.default_rng((index, view_index))
        crop_shape = np.rint(shape * MAX_ZOOM ** -rng.random()).astype(int)
        corner = rng.integers(0, shape - crop_shape + 1)
        labels = crop_window(labels, corner, crop_shape, 1)
        image = cv2.resize(crop_window(image, corner, crop_shape, 1), shape[::-1].tolist())
        image *= 1 + MAX_CONTRAST_CHANGE * rng.uniform(-1, 1)
        image += MAX_BRIGHTNESS_CHANGE * rng.uniform(-1, 1)
    label_size = (shape[::-1] // OUTPUT_STRIDE_PX).tolist()
    return {
        "image": halve_image(image).astype(np.float16),
        "layers": trunk.run_and_download(image[None])[0][0].astype(np.float16),
        "labels": cv2.resize(labels, label_size, interpolation=cv2.INTER_NEAREST_EXACT),
    }
