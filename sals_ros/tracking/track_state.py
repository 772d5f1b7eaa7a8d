"""An object's mask in one frame, and bringing it forward through later frames."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sals_ros.core.frame import Frame
from sals_ros.core.mask import Mask
from sals_ros.tracking.edge_refinement import refine_edges
from sals_ros.tracking.flow_state import FlowState
from sals_ros.tracking.interfaces import FlowEstimate
from sals_ros.tracking.windows import compute_window

MAX_FLOW_STEPS = 8  # a longer sequence of frames is subsampled, so that a late result cannot stall the stream


@dataclass(frozen=True, eq=False)
class TrackState:
    frame: Frame
    mask: Mask | None  # None while lost
    flow: FlowState | None = None  # None if `mask` comes from a network or a prompt

    @property
    def estimate(self) -> FlowEstimate:
        return FlowEstimate(self.mask, self.flow.error if self.flow else 0)

    @cached_property
    def refined_mask(self) -> Mask | None:
        if self.flow is None or self.mask is None:
            return self.mask
        return refine_edges(self.frame.image, self.mask, compute_window(self.mask.box, self.mask.shape))

    def propagate(self, frames: Sequence[Frame]) -> "TrackState":
        """Return the state in the last of `frames`, which follow `frame`."""
        if not frames:
            return self
        flow = self.flow
        if flow is None and self.mask:
            flow = FlowState.from_mask(self.frame.image, self.mask)
        indices = np.linspace(-1, len(frames) - 1, min(len(frames), MAX_FLOW_STEPS) + 1)[1:]
        for index in indices.round().astype(int):
            flow = flow and flow.propagate(frames[index].image)
        return TrackState(frames[-1], flow.mask if flow else None, flow)
