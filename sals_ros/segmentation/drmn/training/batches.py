"""Training batches and their augmentation."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from sals_ros.segmentation.drmn.network import normalize_input
from sals_ros.segmentation.drmn.sensor import Sensor
from sals_ros.segmentation.drmn.training.dataset import SensorDataset

MAX_ZOOM = 1.4
MAX_CONTRAST_CHANGE = 0.25  # relative
MAX_BRIGHTNESS_CHANGE = 0.3  # in standard deviations


class Batch(NamedTuple):
    inputs: tuple[torch.Tensor, ...]  # the network's arguments
    labels: torch.Tensor  # NxHxW int64


@dataclass(frozen=True)
class Task:
    """A subset of one sensor's dataset."""

    sensor: Sensor
    dataset: SensorDataset
    indices: np.ndarray  # increasing

    @classmethod
    def from_dataset(cls, sensor: Sensor, dataset: SensorDataset) -> "Task":
        return cls(sensor, dataset, np.arange(len(dataset)))

    def load_batch(self, dataset_indices: np.ndarray, device: torch.device) -> Batch:
        values = torch.tensor(self.dataset.values[dataset_indices], device=device)
        labels = torch.tensor(self.dataset.labels[dataset_indices], device=device)
        images = normalize_input(values, self.sensor).contiguous(memory_format=torch.channels_last)
        return Batch((images,), labels.long())

    def load_augmented_batch(self, dataset_indices: np.ndarray, device: torch.device) -> Batch:
        return augment_batch(self.load_batch(dataset_indices, device))

    def iterate_batches(self, batch_size: int, device: torch.device) -> Iterator[Batch]:
        """Yield the subset in order, without augmentation."""
        for start in range(0, len(self.indices), batch_size):
            yield self.load_batch(self.indices[start : start + batch_size], device)


def augment_batch(batch: Batch) -> Batch:
    """Apply a random crop, horizontal flip, contrast change and brightness change to each image."""
    (images,) = batch.inputs
    batch_size = len(images)
    device = images.device
    zoom, flip, x, y, contrast, brightness = torch.rand(6, batch_size).to(device)
    crop_extent = MAX_ZOOM**-zoom
    transforms = torch.zeros(batch_size, 2, 3, device=device)
    transforms[:, 0, 0] = torch.where(flip < 0.5, -crop_extent, crop_extent)
    transforms[:, 1, 1] = crop_extent
    transforms[:, 0, 2] = (2 * x - 1) * (1 - crop_extent)
    transforms[:, 1, 2] = (2 * y - 1) * (1 - crop_extent)
    grid = functional.affine_grid(transforms, list(images.shape), align_corners=False)
    images = functional.grid_sample(images, grid, "bilinear", "border", align_corners=False)
    labels = functional.grid_sample(batch.labels[:, None].float(), grid, "nearest", "border", align_corners=False)
    gain = (1 + MAX_CONTRAST_CHANGE * (2 * contrast - 1)).view(-1, 1, 1, 1)
    offset = (MAX_BRIGHTNESS_CHANGE * (2 * brightness - 1)).view(-1, 1, 1, 1)
    images = (images * gain + offset).contiguous(memory_format=torch.channels_last)
    return Batch((images,), labels[:, 0].long())
