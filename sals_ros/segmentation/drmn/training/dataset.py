"""Validated training examples at the network's input size, memory-mapped so that RAM does not limit their number."""

import hashlib
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from sals_ros.core.class_mask import UNLABELED
from sals_ros.core.errors import SalsError, add_error_context
from sals_ros.io.labeled_images import Example
from sals_ros.io.labels import resize_labels
from sals_ros.segmentation.drmn.sensor import InputFormat, Kind, Sensor, infer_kind
from sals_ros.segmentation.drmn.training.record_file import map_records

UNOBSERVED = -1  # the label of a pixel that the sensor or the teacher did not see; unlike UNLABELED, it teaches nothing
MAX_STATISTICS_IMAGE_COUNT = 200  # images from which the mean and standard deviation are estimated
VALIDATION_FRACTION = 0.1
VALIDATION_RUN_COUNT = 4
MIN_IMAGE_COUNT_FOR_VALIDATION = 40


@dataclass(frozen=True)
class SensorDataset:
    input_format: InputFormat
    values: np.ndarray  # NxHxWxC
    labels: np.ndarray  # NxHxW int16; UNOBSERVED where the value is NaN
    pixel_counts: np.ndarray  # by class id
    digest: str

    @classmethod
    def from_examples(cls, examples: Iterable[Example], name: str, kind: Kind | None, max_side: int) -> "SensorDataset":
        """Preprocess `examples`, skipping any with no labelled pixel. The sensor's `name` helps to infer `kind`."""
        input_format = None
        pixel_counts = np.zeros(UNLABELED, np.int64)
        digest = hashlib.sha256()

        def preprocess_examples() -> Iterator[dict[str, np.ndarray]]:
            nonlocal input_format, kind, pixel_counts
            for source, image, labels in examples:
                kind = kind or infer_kind(name, image)
                with add_error_context(source):
                    input_format = input_format or InputFormat.from_image(image, kind, max_side)
                    values = input_format.preprocess_image(image)
                labels = resize_labels(labels, input_format.width, input_format.height).astype(np.int16)
                labels[np.isnan(values[..., 0])] = UNOBSERVED
                if (counts := count_class_pixels(labels)).any():
                    pixel_counts += counts
                    digest.update(values.tobytes() + labels.tobytes())
                    yield {"values": values, "labels": labels}

        records = map_records(preprocess_examples())
        if input_format is None or not len(records):
            raise SalsError("no image has a labelled pixel to learn from")
        return cls(input_format, records["values"], records["labels"], pixel_counts, digest.hexdigest())

    def __len__(self) -> int:
        return len(self.values)

    @property
    def class_count(self) -> int:
        """The class count: the highest id that occurs, plus one."""
        return int(np.flatnonzero(self.pixel_counts)[-1]) + 1

    def build_sensor(self, name: str, class_names: Sequence[str], ignore_id: int | None) -> Sensor:
        """Return a sensor with this dataset's input format and normalisation statistics."""
        image_step = math.ceil(len(self) / MAX_STATISTICS_IMAGE_COUNT)
        sample = self.values[::image_step, ::4, ::4].astype(np.float32)
        # Clip outliers, such as distant depth returns or dead pixels, which would inflate the standard deviation.
        sample = np.clip(sample, *np.nanpercentile(sample, [0.5, 99.5]))
        return Sensor(
            name=name,
            classes=tuple(class_names),
            ignore_id=ignore_id,
            class_frequencies=tuple(self.pixel_counts[: len(class_names)] / self.pixel_counts.sum()),
            mean=float(np.nanmean(sample)),
            deviation=float(np.nanstd(sample)) or 1.0,
            **self.input_format.model_dump(),
        )

    def split_indices(self) -> tuple[np.ndarray, np.ndarray]:
        """Return training and validation indices; both cover a dataset that is too small to split.

        Adjacent images may be near duplicates, so validation takes contiguous runs.
        """
        indices = np.arange(len(self))
        if len(self) < MIN_IMAGE_COUNT_FOR_VALIDATION:
            return indices, indices
        position_in_section = (indices + 0.5) / len(self) * VALIDATION_RUN_COUNT % 1
        is_validation = np.abs(position_in_section - 0.5) < VALIDATION_FRACTION / 2
        return indices[~is_validation], indices[is_validation]


def count_class_pixels(labels: np.ndarray) -> np.ndarray:
    """Return the number of pixels of each class id below `UNLABELED`."""
    return np.bincount(labels[labels != UNOBSERVED], minlength=UNLABELED)[:UNLABELED]
