"""The ground truth of a recording, from a CSV file of frame or time ranges or from label images."""

from pathlib import Path
from typing import NamedTuple, Protocol

import cv2
import numpy as np

from sals_ros.core.class_mask import UNLABELED
from sals_ros.core.errors import SalsError, add_error_context
from sals_ros.core.frame import format_size
from sals_ros.core.mask import Mask
from sals_ros.io.binary_labels import BinaryLabelCheck
from sals_ros.io.class_lists import read_class_names
from sals_ros.io.frame_ranges import UNKNOWN, RangeLabels, parse_label
from sals_ros.io.image_paths import list_images
from sals_ros.io.label_pairs import index_by_stem
from sals_ros.io.labels import read_labels
from sals_ros.io.recording import Recording
from sals_ros.tracking.gazed_object import Observation


class GroundTruth(NamedTuple):
    label: str
    mask_iou: float | None = None  # None if the source has no masks
    mask: Mask | None = None  # the region of the true class that `mask_iou` refers to

    @property
    def has_class(self) -> bool:
        return self.label != UNKNOWN


class GroundTruthSource(Protocol):
    def get_truth(self, observation: Observation) -> GroundTruth | None:
        """Return the ground truth of `observation`, or None if it is unlabelled and must not be scored."""


class CsvGroundTruth:
    def __init__(self, path: Path, recording: Recording) -> None:
        self._labels = RangeLabels(path, recording)

    def get_truth(self, observation: Observation) -> GroundTruth | None:
        label = self._labels.get_label(observation.frame, observation.stamp)
        return None if label is None else GroundTruth(label)


class ImageGroundTruth:
    """The true class is the most frequent id under the mask, or the id at the gaze point if there is no mask."""

    def __init__(self, directory: Path, recording: Recording, classes_path: Path | None, ignore_id: int | None) -> None:
        if classes_path is None:
            raise SalsError(f"{directory} is a directory of label images, so classes must list the names of their ids")
        with add_error_context(classes_path):
            self._class_names = [parse_label(name) for name in read_class_names(classes_path)]
        self._label_paths = match_label_files(directory, recording)
        self._image_paths = recording.files
        self._ignore_id = ignore_id
        self._reject_binary_labels(directory)

    def get_truth(self, observation: Observation) -> GroundTruth | None:
        path = self._label_paths.get(observation.frame)
        if path is None:
            return None
        labels = self._read_labels(observation.frame)
        if labels.shape != observation.shape:
            raise SalsError(f"{path} is {format_size(labels.shape)}, but its frame is {format_size(observation.shape)}")
        mask = observation.mask
        x, y = observation.point
        class_id = np.bincount(labels[mask.box.slices][mask.pixels]).argmax() if mask else labels[y, x]
        if class_id == UNLABELED:
            return None
        region = select_region(labels == class_id, observation)
        return GroundTruth(self._class_names[class_id], mask.iou(region) if mask and region else 0.0, region)

    def _read_labels(self, frame_index: int) -> np.ndarray:
        image_path = self._image_paths[frame_index] if self._image_paths else None
        return read_labels(self._label_paths[frame_index], len(self._class_names), self._ignore_id, image_path)

    def _reject_binary_labels(self, directory: Path) -> None:
        """Check before the evaluation starts. Reading stops at the first image that contains another id."""
        check = BinaryLabelCheck(len(self._class_names), self._ignore_id, self._class_names)
        for frame_index in self._label_paths:
            if not check.may_be_binary:
                return
            check.add_labels(self._read_labels(frame_index))
        with add_error_context(directory):
            check.raise_if_binary()


def select_region(class_pixels: np.ndarray, observation: Observation) -> Mask | None:
    """Return the component of `class_pixels` (HxW bool) that the mask overlaps most, or else that at the gaze point."""
    _, regions = cv2.connectedComponents(class_pixels.view(np.uint8))
    if mask := observation.mask:
        region_id = np.bincount(regions[mask.box.slices][mask.pixels])[1:].argmax() + 1
    else:
        region_id = regions[observation.point[::-1]]
    return Mask.from_array(regions == region_id)


def match_label_files(directory: Path, recording: Recording) -> dict[int, Path]:
    """Map frame indices to label images: by stem, else in order if the counts match, else by numeric file name."""
    paths_by_stem = index_by_stem(list_images(directory))
    indices_by_stem = {stem: index for index, stem in enumerate(recording.stems)}
    if paths_by_stem:
        if paths_by_stem.keys() <= indices_by_stem.keys():
            return {indices_by_stem[stem]: path for stem, path in paths_by_stem.items()}
        if len(paths_by_stem) == recording.frame_count:
            return dict(enumerate(paths_by_stem.values()))
        if all(stem.isdecimal() and int(stem) < recording.frame_count for stem in paths_by_stem):
            return {int(stem): path for stem, path in paths_by_stem.items()}
    raise SalsError(
        f"{directory} has {len(paths_by_stem)} label images for {recording.frame_count} frames; "
        "name each after its image, or by its frame index from 0"
    )


def read_ground_truth(
    path: Path, recording: Recording, classes: Path | None = None, ignore_id: int | None = None
) -> GroundTruthSource:
    """Open a CSV file, or a directory of label images whose class names are listed in the file `classes`."""
    if path.is_dir():
        return ImageGroundTruth(path, recording, classes, ignore_id)
    return CsvGroundTruth(path, recording)
