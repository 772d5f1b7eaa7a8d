"""Selecting the objects that get a network pass in a frame, within a budget. Optical flow propagates the others."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sals_ros.core.mask import Box

MAX_FLOW_ERROR = 0.3  # below this `FlowEstimate.error`, flow is as accurate as the network
ENCODER_COST = 0.6  # fraction of a pass; objects in the same window share it


class PassRequest(NamedTuple):
    window: Box
    flow_error: float
    frames_waited: int  # since the object's last pass, the current frame included


class PassScheduler:
    def __init__(self, passes_per_frame: float, max_flow_frames: int) -> None:
        self._passes_per_frame = passes_per_frame
        self._max_flow_frames = max_flow_frames
        self._budget = passes_per_frame  # of the next frame

    def plan_passes(self, requests: Mapping[int, PassRequest]) -> dict[int, Box]:
        """Return the window of each selected track id, in order of priority."""
        # Subtract the scheduling delay, so that with many objects each still gets a pass within `max_flow_frames`.
        max_wait = self._max_flow_frames + 1 - math.ceil(len(requests) / self._passes_per_frame)
        plan: dict[int, Box] = {}
        for track_id, request in sorted(requests.items(), key=lambda item: -compute_priority(item[1])):
            is_due = request.flow_error >= MAX_FLOW_ERROR or request.frames_waited > max_wait
            if is_due and compute_cost([*plan.values(), request.window]) <= self._budget + 1e-6:
                plan[track_id] = request.window
        return plan

    def record_passes(self, windows: Sequence[Box]) -> None:
        """Charge the frame's passes. Retries that exceeded its budget are deducted from the next frame's."""
        overrun = max(compute_cost(windows) - self._budget, 0)
        self._budget = max(self._passes_per_frame - overrun, 1)


def compute_priority(request: PassRequest) -> float:
    """The largest error goes first, and waiting raises the priority until an object is selected."""
    return (request.flow_error + MAX_FLOW_ERROR) * request.frames_waited


def compute_cost(windows: Sequence[Box]) -> float:
    return (1 - ENCODER_COST) * len(windows) + ENCODER_COST * len(set(windows))
