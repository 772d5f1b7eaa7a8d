"""The segmenter and tracker protocols. Images are HxWx3 RGB; coordinates are pixels of the image."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from sals_ros.core.mask import Box, Mask


@dataclass(frozen=True)
class MaskPrediction:
    """A segmenter's output for B prompts. Of each prompt's 4 masks, the first is for an unambiguous prompt."""

    logits: np.ndarray  # Bx4xhxw, covering the window
    predicted_ious: np.ndarray  # Bx4


class ImageEmbedding(Protocol):
    """A window of an image, encoded once and prompted many times."""

    def __call__(self, points: np.ndarray, labels: np.ndarray) -> MaskPrediction:
        """`points` are BxPx2 pixels of the whole image, and `labels` are BxP as in `Prompt.to_arrays`."""


class Segmenter(Protocol):
    @property
    def zoom_segmenter(self) -> "Segmenter | None":
        """The segmenter for a crop around a box prompt. None if this one's input is large enough for any object."""

    def embed_window(self, image: np.ndarray, window: Box) -> ImageEmbedding: ...


class FlowEstimate(NamedTuple):
    mask: Mask | None
    error: float  # see `FlowState.error`


class Tracker(Protocol):
    @property
    def uses_flow(self) -> bool:
        """Whether `track` needs its `estimates`."""

    def add(self, track_id: int, image: np.ndarray, mask: Mask) -> None:
        """Start tracking `mask`, or correct the track `track_id`. `image` may be several frames old."""

    def drop(self, track_id: int) -> None: ...

    def track(self, image: np.ndarray, estimates: Mapping[int, FlowEstimate]) -> dict[int, Mask | None]:
        """Return masks at the resolution of `image`, which may change, or None for an object that is not visible.

        Objects may be left out, in particular those with a good estimate. Optical flow then propagates them.
        """
