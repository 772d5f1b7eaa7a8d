"""The SAM 2.1 tracker's state for one object, and the checks that a prediction must pass to update it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakSet

import cv2
import numpy as np

from sals_ros.core.frame import Shape, get_shape
from sals_ros.core.mask import SAME_OBJECT_IOU, Box, Mask
from sals_ros.tracking.color_model import ColorModel
from sals_ros.tracking.crossing import Template
from sals_ros.tracking.rescale import rescale_mask
from sals_ros.tracking.trackers.sam2_memory import MemoryBank, MemoryEntry
from sals_ros.tracking.windows import compute_tiles, compute_window

SIZE_DECAY = 0.97  # per pass; slow, so that the window still contains the hidden half of an occluded object
MIN_RECOVERY_SCORE = 2.5  # object score logit at which a lost object is recovered
MIN_RECOVERY_IOU = 0.6  # predicted
MAX_COLOR_DISTANCE = 0.3  # in the DAVIS clips, an object stays within 0.2 of its first frame
MIN_VISIBLE_FRACTION = 0.75  # of the recent area; a smaller mask in memory would replace the object by its visible part
MIN_COMPONENT_FRACTION = 0.15  # of a mask's area


class ObjectPrediction(NamedTuple):
    mask: Mask | None
    window: Box
    predicted_iou: float
    object_score: float
    memory_entry: MemoryEntry | None  # None if it encodes part of another object


@dataclass(eq=False)
class ObjectState:
    memory_bank: MemoryBank
    mask: Mask  # the network's last accepted prediction
    color_model: ColorModel
    template: Template
    extent: np.ndarray  # the width and height that its window is sized for
    recent_area: float  # a decaying maximum
    frames_waited: int = 0  # since its last pass
    miss_count: int = 0  # consecutive passes that did not find it
    crossing_passes: int = 0  # for which it still counts as crossing a similar object
    merged_pass_count: int = 0  # consecutive passes that joined it with something untracked
    nested_objects: "WeakSet[ObjectState]" = field(default_factory=WeakSet)  # prompted as its parts, or its wholes

    @property
    def is_crossing(self) -> bool:
        return self.crossing_passes > 0

    def get_expected_area(self, estimate: Mask) -> float:
        if self.is_crossing:
            return self.template.mask.area * (estimate.shape[1] / self.template.mask.shape[1]) ** 2
        return max(estimate.area, self.recent_area)

    def rescale(self, shape: Shape) -> None:
        """Convert pixel coordinates to a frame of `shape`. The memory is relative to the window and stays valid."""
        if self.mask.shape == shape:
            return
        scale = shape[1] / self.mask.shape[1]
        self.extent = self.extent * scale
        self.recent_area *= scale**2
        self.mask = rescale_mask(self.mask, shape)

    def compute_tracking_window(self, expected: Mask | None) -> Box:
        box = (expected or self.mask).box
        width, height = np.maximum(self.extent, (box.width, box.height)) if expected else self.extent
        return compute_window(Box.from_center(*box.center, width, height, self.mask.shape), self.mask.shape)

    def compute_search_window(self) -> Box:
        """For a lost object, alternate between its last window and tiles of the frame, nearest first."""
        last_window = self.compute_tracking_window(None)
        if self.miss_count % 2 == 0:
            return last_window
        height, width = self.mask.shape
        tile_size = max(2 * last_window.width, width / 3), max(2 * last_window.height, height / 3)
        tiles = compute_tiles(*tile_size, self.mask.shape, overlap=0.25)
        tiles.sort(key=lambda tile: np.hypot(*np.subtract(tile.center, self.mask.box.center)))
        return tiles[self.miss_count // 2 % len(tiles)]

    def find_foreign_components(self, image: np.ndarray, logits: np.ndarray, window: Box) -> list[np.ndarray]:
        """Return the large components of `logits` that match neither the object's colours nor its position."""
        _, labels, stats, _ = cv2.connectedComponentsWithStats((logits > 0).view(np.uint8))
        areas = stats[1:, cv2.CC_STAT_AREA]
        large_labels = np.flatnonzero(areas > MIN_COMPONENT_FRACTION * areas.sum()) + 1
        foreign_components = []
        for label in large_labels if len(large_labels) > 1 else ():
            component = Mask.from_logits(np.where(labels == label, 1, -1).astype(np.float32), window, get_shape(image))
            if (
                component
                and component.count_overlap(self.mask) < SAME_OBJECT_IOU * component.area
                and ColorModel.fit(image, component).compute_distance(self.color_model) > MAX_COLOR_DISTANCE
            ):
                foreign_components.append(labels == label)
        return foreign_components

    def update(
        self, image: np.ndarray, prediction: ObjectPrediction, other_masks: Iterable[Mask | None]
    ) -> Mask | None:
        """Return the predicted mask if it matches this object. A miss adds no memory, so absence cannot erode it."""
        self.frames_waited = 0
        mask = prediction.mask
        color_model = ColorModel.fit(image, mask) if mask else self.color_model
        if mask is None or not self._matches_object(mask, prediction, color_model, other_masks):
            self.miss_count += 1
            return None
        self.recent_area = max(self.recent_area * SIZE_DECAY, mask.area)
        if prediction.memory_entry and mask.area >= MIN_VISIBLE_FRACTION * self.recent_area:
            self.memory_bank.add_frame(prediction.memory_entry)
            self.template = Template.from_image(image, mask)
        self.mask = mask
        self.color_model = color_model
        self.miss_count = 0
        self.extent = np.maximum(self.extent * SIZE_DECAY, (mask.box.width, mask.box.height))
        return mask

    def _matches_object(
        self, mask: Mask, prediction: ObjectPrediction, color_model: ColorModel, other_masks: Iterable[Mask | None]
    ) -> bool:
        """When its object is absent, SAM 2.1 reports high confidence on any similar shape."""
        # Different colours within the same boundary are a change of illumination.
        if (
            color_model.compute_distance(self.color_model) > MAX_COLOR_DISTANCE
            and mask.iou(self.mask) < SAME_OBJECT_IOU
        ):
            return False
        if not self.miss_count:
            return True
        if any(mask.iou(other) > SAME_OBJECT_IOU for other in other_masks if other):
            return False
        return prediction.object_score >= MIN_RECOVERY_SCORE and prediction.predicted_iou >= MIN_RECOVERY_IOU
