"""The images of an annotation: questions, thumbnails and labelled frames."""

from collections.abc import Iterable, Sequence

import numpy as np

from sals_ros.annotation.labeling import TrackletLabeler
from sals_ros.annotation.storage.database import Detection
from sals_ros.core.crop import compute_crop_box
from sals_ros.core.frame import limit_size
from sals_ros.core.mask import Box, Mask
from sals_ros.core.objects import SeenObject, State
from sals_ros.core.outline import draw_highlight
from sals_ros.visualization.overlay import draw_overlay

MAX_FRAME_SIDE = 1280  # pixels
MAX_QUESTION_SIDE = 640
MIN_QUESTION_SIDE = 128
QUESTION_CONTEXT_SCALE = 1.5  # the image's side, relative to the longer side of the mask's box


def list_objects(labeler: TrackletLabeler, detections: Iterable[tuple[Detection, Mask]]) -> list[SeenObject]:
    """Return each of `detections` with the class of its tracklet."""
    return [
        SeenObject(detection.track_id, State.KNOWN, mask, known.id, known.name)
        if (known := labeler.tracklets[detection.tracklet_id].known_class)
        else SeenObject(detection.track_id, State.UNKNOWN, mask)
        for detection, mask in detections
    ]


def draw_labels(
    image: np.ndarray, objects: Sequence[SeenObject], note: str = "", highlighted_mask: Mask | None = None
) -> np.ndarray:
    """Return the overlay of `objects`, dimmed outside `highlighted_mask` and at most `MAX_FRAME_SIDE` wide or high."""
    image = limit_size(image, MAX_FRAME_SIDE)
    overlay = draw_overlay(image, objects, note=note)
    return draw_highlight(image, highlighted_mask.to_array(), overlay) if highlighted_mask else overlay


def draw_question(image: np.ndarray, mask: Mask) -> np.ndarray:
    """Return the outlined `mask` in its surroundings."""
    side = max(MIN_QUESTION_SIDE, QUESTION_CONTEXT_SCALE * max(mask.box.width, mask.box.height))
    box = Box.from_center(*mask.box.center, side, side, mask.shape)
    return draw_highlight(limit_size(image[box.slices], MAX_QUESTION_SIDE), mask.to_array(box))


def draw_thumbnail(labeler: TrackletLabeler, tracklet_id: int) -> np.ndarray:
    """Return the tracklet's most representative crop with its outline, without reading the recording."""
    view = labeler.get_thumbnail(tracklet_id)
    _, mask = labeler.database.find_nearest_mask(tracklet_id, view.stamp)
    return draw_highlight(np.ascontiguousarray(view.crop[..., :3]), mask.to_array(compute_crop_box(mask)))
