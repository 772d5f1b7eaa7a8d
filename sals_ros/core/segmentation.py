"""The result of dense segmentation: a class id for every pixel of a frame."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from sals_ros.core.frame import Shape


@dataclass(frozen=True, eq=False)
class Segmentation:
    """`class_ids` and `margins` cover the whole frame at a reduced size. The properties have the frame's size."""

    class_ids: np.ndarray  # hxw uint16; 0 is unknown
    shape: Shape  # of the frame
    revision: int = 0  # of the class store; it increases with each change to the classes
    names: Mapping[int, str] = field(default_factory=dict)  # by class id
    margins: np.ndarray | None = None  # uint8 confidence at any size; None where it was not transmitted

    @cached_property
    def labels(self) -> np.ndarray:
        """HxW uint16 class ids; 0 is unknown."""
        return cv2.resize(self.class_ids, self.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)

    @cached_property
    def confidence(self) -> np.ndarray:
        """HxW uint8 confidence in each label, unknown included: 128 at a tie, up to 255. It is no probability."""
        if self.margins is None:
            return np.zeros(self.shape, np.uint8)
        return cv2.resize(self.margins, self.shape[::-1])

    def count_pixels(self) -> dict[str, int]:
        """Return the area of each class that is present, and of "unknown", in pixels of `class_ids`."""
        counts = np.bincount(self.class_ids.ravel())
        return {self.names.get(class_id, "unknown"): int(counts[class_id]) for class_id in counts.nonzero()[0].tolist()}

    def render_mask(self, mask_ids: Mapping[int, int], default: int) -> np.ndarray:
        """Return HxW uint8 values: the entry of `mask_ids` for each pixel's class id, or else `default`."""
        table = np.full(int(self.class_ids.max()) + 1, default, np.uint8)
        for class_id, mask_id in mask_ids.items():
            table[class_id : class_id + 1] = mask_id
        return cv2.resize(table.take(self.class_ids), self.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
