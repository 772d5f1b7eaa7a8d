"""Pairing two image topics of a bag by stamp, and mapping labels from one view to the other."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np

from sals_ros.core.errors import SalsError
from sals_ros.core.files import read_text
from sals_ros.core.frame import Shape, format_size, get_shape, is_same_aspect, is_same_frame_id
from sals_ros.io.bags.reader import Bag, BagMessage
from sals_ros.io.labels import resize_labels
from sals_ros.io.recording import BagFrame
from sals_ros.segmentation.drmn.training.dataset import UNOBSERVED

MAX_STAMP_OFFSET_SECONDS = 0.05
MIN_OVERLAP_FRACTION = 0.05  # of the new sensor's image
ALIGNMENT_HINT = (
    "set depth_topic to reproject the labels, or homography to a file of nine numbers from the teacher's pixels to "
    "the sensor's, or to `aligned`"
)
Warp = Callable[[np.ndarray], np.ndarray]  # from the teacher's int16 labels to the sensor's


class UnusablePairError(SalsError):
    """One pair of frames cannot be used, though others may be."""


class Alignment(Protocol):
    def build_warp(self, teacher_frame: BagFrame, frame: BagFrame) -> Warp:
        """Return the warp of one pair. Its result is `UNOBSERVED` where the teacher has no view."""


def read_stamps(bag: Bag, topic: str) -> np.ndarray:
    """Return seconds, with NaN for a damaged message."""
    return np.array([stamp / 1e9 if message else np.nan for stamp, message in bag.read_messages(topic)])


def pair_messages(bag: Bag, topic: str, teacher_topic: str, max_count: int) -> list[tuple[int, int]]:
    """Return pairs of message indices, increasing in both topics, and evenly subsampled to `max_count`."""
    stamps = read_stamps(bag, topic)
    teacher_stamps = read_stamps(bag, teacher_topic)
    order = np.argsort(teacher_stamps)[: np.count_nonzero(~np.isnan(teacher_stamps))]
    if not len(order) or np.isnan(stamps).all():
        raise SalsError(f"every message on {topic if len(order) else teacher_topic} is damaged")
    neighbors = order[(np.searchsorted(teacher_stamps[order], stamps)[:, None] + (-1, 0)).clip(0, len(order) - 1)]
    offsets = np.nan_to_num(np.abs(teacher_stamps[neighbors] - stamps[:, None]), nan=np.inf)
    pairs: list[tuple[int, int]] = []
    for index in np.flatnonzero(offsets.min(1) <= MAX_STAMP_OFFSET_SECONDS).tolist():
        teacher_index = int(neighbors[index, offsets[index].argmin()])
        if not pairs or teacher_index > pairs[-1][1]:
            pairs.append((index, teacher_index))
        elif teacher_index == pairs[-1][1] and offsets[index].min() < offsets[pairs[-1][0]].min():
            pairs[-1] = index, teacher_index
    if not pairs:
        raise SalsError(
            f"{topic} and {teacher_topic} cannot be paired: their nearest stamps are {offsets.min():.2f} s apart, and "
            f"the limit is {MAX_STAMP_OFFSET_SECONDS} s; stamp both from one clock"
        )
    selected = np.unique(np.linspace(0, len(pairs) - 1, min(max_count, len(pairs))).round().astype(int))
    return [pairs[index] for index in selected]


def select_entries(bag: Bag, topic: str, indices: set[int]) -> Iterator[BagMessage]:
    return (entry for index, entry in enumerate(bag.read_entries(topic)) if index in indices)


@dataclass(frozen=True)
class PlanarAlignment:
    homography: np.ndarray | None = None
    ignores_frame_ids: bool = False  # the user has declared the two streams aligned

    @classmethod
    def read(cls, source: str | None) -> "PlanarAlignment":
        """`source` is the path of a homography file, "aligned", or None."""
        if source is None or source == "aligned":
            return cls(ignores_frame_ids=source is not None)
        lines = [line.partition("#")[0] for line in read_text(Path(source)).splitlines()]
        try:
            matrix = np.array(" ".join(lines).translate(str.maketrans("[](),;", " " * 6)).split(), float).reshape(3, 3)
        except ValueError:
            raise SalsError(f"{source} should hold nine numbers, row by row, with decimal points") from None
        if not np.isfinite(matrix).all() or np.linalg.matrix_rank(matrix) < 3:
            raise SalsError(f"the homography in {source} cannot be inverted")
        return cls(matrix)

    def build_warp(self, teacher_frame: BagFrame, frame: BagFrame) -> Warp:
        shape = get_shape(frame.image)
        self._validate((teacher_frame.frame_id, frame.frame_id), (get_shape(teacher_frame.image), shape))
        return partial(self._warp_labels, shape=shape)

    def _validate(self, frame_ids: tuple[str, str], shapes: tuple[Shape, Shape]) -> None:
        """Each pair is (the teacher's, the new sensor's)."""
        if self.homography is not None:
            if np.mean(self._warp_labels(np.zeros(shapes[0], np.int16), shapes[1]) == 0) < MIN_OVERLAP_FRACTION:
                raise SalsError("the homography maps the teacher's image outside the sensor's; is it the inverse?")
        elif not is_same_aspect(*shapes):
            sizes = " against ".join(map(format_size, shapes))
            raise SalsError(f"the streams are not aligned: {sizes}; {ALIGNMENT_HINT}")
        elif not is_same_frame_id(*frame_ids) and not self.ignores_frame_ids:
            names = "'{}' and '{}'".format(*frame_ids)
            raise SalsError(f"the streams are not aligned: their frames are {names}; {ALIGNMENT_HINT}")

    def _warp_labels(self, labels: np.ndarray, shape: Shape) -> np.ndarray:
        if self.homography is None:
            return resize_labels(labels, shape[1], shape[0])
        return cv2.warpPerspective(
            labels, self.homography, shape[::-1], flags=cv2.INTER_NEAREST, borderValue=UNOBSERVED
        )
