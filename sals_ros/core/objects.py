"""The pipeline's result: a tracked object with its classification."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

from sals_ros.core.mask import Box, Mask


class State(IntEnum):
    """The recognition state. The values match the constants of `sals_ros/msg/Object`."""

    PENDING = 0
    KNOWN = 1
    UNKNOWN = 2
    LOST = 3


@dataclass(frozen=True)
class SeenObject:
    track_id: int
    state: State
    mask: Mask | None = None  # None while lost
    class_id: int = 0  # 0 unless known
    label: str | None = None  # None unless known
    score: float = -1.0  # higher means more similar to a known class
    unknown_id: int = 0  # 0 unless it is in the queue of unknowns


def sort_by_mask_area(objects: Sequence[SeenObject]) -> list[tuple[SeenObject, Mask]]:
    """Return the visible objects with their masks in drawing order, from the largest to the smallest."""
    visible = [(seen_object, seen_object.mask) for seen_object in objects if seen_object.mask]
    return sorted(visible, key=lambda pair: -pair[1].area)


def find_object_at(objects: Sequence[SeenObject], x: float, y: float) -> SeenObject | None:
    """Return the smallest object whose mask contains (x, y), which is the one drawn on top."""
    pixel = Box(int(x), int(y), int(x) + 1, int(y) + 1)
    hits = [(seen_object, mask) for seen_object, mask in sort_by_mask_area(objects) if mask.to_array(pixel).any()]
    return min(hits, key=lambda hit: hit[1].area)[0] if hits else None
