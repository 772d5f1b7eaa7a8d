"""Propagation of the previous frame's labels by optical flow, as the reference for hysteresis."""

from typing import NamedTuple

import cv2
import numpy as np

from sals_ros.core.frame import get_shape, resize_image
from sals_ros.io.labels import resize_labels

MAX_GAP_SECONDS = 2.0
FLOW_SIZE = (140, 105)  # width, height
MAX_COLOR_ERROR = 30  # grey levels, in any channel
# Two frames show different scenes unless this fraction of their pixels agrees within this many grey levels.
MIN_MATCHED_FRACTION = 0.45
MAX_MATCHED_ERROR = 8
NO_LABEL = -1


class LabeledFrame(NamedTuple):
    stamp: int
    thumbnail: np.ndarray  # RGB, of `FLOW_SIZE`
    labels: np.ndarray


class LabelPropagator:
    def __init__(self) -> None:
        self._flow = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._flow.setFinestScale(1)
        self._previous: LabeledFrame | None = None

    def record_labels(self, stamp: int, image: np.ndarray, labels: np.ndarray) -> None:
        self._previous = LabeledFrame(stamp, resize_image(image, *FLOW_SIZE), labels.astype(np.float32))

    def propagate_labels(self, stamp: int, image: np.ndarray) -> np.ndarray | None:
        """Return the recorded labels at their positions in `image`, or None after a gap, a step back or a cut.

        A pixel that has entered the view or changed its colour gets `NO_LABEL`, so a new surface has no history.
        """
        previous = self._previous
        if previous is None or not 0 < stamp - previous.stamp <= MAX_GAP_SECONDS * 1e9:
            return None
        thumbnail = resize_image(image, *FLOW_SIZE)
        gray, previous_gray = (cv2.cvtColor(item, cv2.COLOR_RGB2GRAY) for item in (thumbnail, previous.thumbnail))
        flow = self._flow.calc(gray, previous_gray, None)
        color_errors = cv2.absdiff(warp_image(previous.thumbnail, flow, cv2.INTER_LINEAR), thumbnail)
        if cv2.inRange(color_errors, (0, 0, 0), (MAX_MATCHED_ERROR,) * 3).mean() < 255 * MIN_MATCHED_FRACTION:
            return None
        is_unchanged = cv2.inRange(color_errors, (0, 0, 0), (MAX_COLOR_ERROR,) * 3)
        height, width = get_shape(previous.labels)
        full_flow = cv2.resize(cv2.transform(flow, np.diag(np.divide((width, height), FLOW_SIZE))), (width, height))
        labels = warp_image(previous.labels, full_flow, cv2.INTER_NEAREST)
        labels[resize_labels(is_unchanged, width, height) == 0] = NO_LABEL
        return labels


def warp_image(image: np.ndarray, flow: np.ndarray, interpolation: int) -> np.ndarray:
    """Sample `image` at each pixel plus its HxWx2 `flow`. Positions outside it give `NO_LABEL`, or black."""
    return cv2.remap(image, flow, None, interpolation | cv2.WARP_RELATIVE_MAP, borderValue=NO_LABEL)
