"""Removing similar objects from the SAM 2.1 tracker's predictions; see `crossing`."""

from collections.abc import Mapping

import numpy as np

from sals_ros.core.mask import Mask
from sals_ros.tracking.crossing import has_merged, intersect_masks, is_intruding, subtract_masks
from sals_ros.tracking.trackers.sam2_state import MAX_COLOR_DISTANCE, ObjectPrediction, ObjectState

CROSSING_PASS_COUNT = 6  # after a correction; a hidden object emerges too gradually to be detected anew
MAX_AREA_RATIO = 2.5
MAX_MERGED_PASS_COUNT = 30  # beyond this, the growth is the object's own, unless it covers another track


def separate_object(
    image: np.ndarray, state: ObjectState, prediction: ObjectPrediction, estimates: Mapping[ObjectState, Mask]
) -> ObjectPrediction:
    """`estimates` are the expected masks of the visible objects. During a crossing, no memory is added."""
    if (mask := prediction.mask) is None:
        return prediction
    estimate = estimates.get(state)
    rivals = [other for other in estimates if is_intruding(mask, estimates[other]) and is_rival(state, other)]
    is_merged = estimate and has_merged(mask, estimate, state.get_expected_area(estimate), state.is_crossing)
    state.merged_pass_count = state.merged_pass_count + 1 if is_merged and not rivals else 0
    if state.merged_pass_count > MAX_MERGED_PASS_COUNT:
        state.crossing_passes = 0
        return prediction
    if not (rivals or is_merged):
        state.crossing_passes = max(state.crossing_passes - 1, 0)
        return prediction._replace(memory_entry=None) if state.is_crossing else prediction

    match = state.template.locate(image, estimate) if estimate else None
    rival_matches = [other.template.locate(image, estimates[other]) for other in rivals]
    front_masks = [other.mask for other in rival_matches if match is None or other.is_in_front_of(match)]
    if match and not front_masks:
        separated = intersect_masks(mask, match.mask)
    else:
        separated = subtract_masks(mask, front_masks, state.template.mask.area)
    for involved in (state, *rivals):
        involved.crossing_passes = CROSSING_PASS_COUNT
    return prediction._replace(mask=separated, memory_entry=None)


def is_rival(state: ObjectState, other: ObjectState) -> bool:
    """Return whether `other` is a separate object of similar size and colours."""
    if other is state or other in state.nested_objects or state.mask.is_surface or other.mask.is_surface:
        return False
    if not 1 / MAX_AREA_RATIO < state.template.mask.area / other.template.mask.area < MAX_AREA_RATIO:
        return False
    return state.color_model.compute_distance(other.color_model) < MAX_COLOR_DISTANCE
