"""A prompt: the points, box or mask that select one object."""

import math
from dataclasses import dataclass

import numpy as np

from sals_ros.core.errors import SalsError
from sals_ros.core.frame import Shape, format_size
from sals_ros.core.mask import Mask

MAX_POINTS = 64


@dataclass(frozen=True)
class Prompt:
    """Selects an object by points, a box or both, or by its mask."""

    points: tuple[tuple[float, float], ...] = ()
    on_object: tuple[bool, ...] = ()  # per point; empty means all True
    box: tuple[float, ...] | None = None  # x0, y0, x1, y1
    mask: Mask | None = None

    def validate(self, shape: Shape) -> None:
        """Raise `SalsError` unless the prompt selects an object in a frame of `shape`."""
        if self.mask is not None:
            if self.points or self.box:
                raise SalsError("a prompt takes a mask, or points and a box, but not both")
            if self.mask.shape != shape:
                raise SalsError(f"the mask is {format_size(self.mask.shape)}, the frame {format_size(shape)}")
            return
        if len(self.points) > MAX_POINTS:
            raise SalsError(f"a prompt takes at most {MAX_POINTS} points, got {len(self.points)}")
        if self.on_object and len(self.on_object) != len(self.points):
            raise SalsError(f"the prompt has {len(self.points)} points but {len(self.on_object)} labels")
        has_foreground_point = self.points and any(self.on_object or [True])
        if not self.box and not has_foreground_point:
            raise SalsError("a prompt needs a point on the object, a box or a mask")
        height, width = shape
        for x, y in self.points:
            if not (0 <= x < width and 0 <= y < height):
                raise SalsError(f"the point ({x:g}, {y:g}) is outside the {width}x{height} frame")
        if self.box:
            check_box(self.box, shape)

    @property
    def is_ambiguous(self) -> bool:
        """A single point may select a part, an object or a group of objects."""
        return len(self.points) == 1 and not self.box

    def to_arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """Return Px2 points and their P labels in SAM's encoding: 0 background, 1 foreground, 2 and 3 box corners."""
        corners = np.reshape(self.box or (), (-1, 2))
        points = np.concatenate([corners, np.reshape(self.points, (-1, 2))])
        corner_labels = (2, 3)[: len(corners)]
        point_labels = self.on_object or [True] * len(self.points)
        return points, np.array([*corner_labels, *point_labels], np.int64)


def check_box(box: tuple[float, ...], shape: Shape) -> None:
    if len(box) != 4 or not all(map(math.isfinite, box)):
        raise SalsError("box must be four numbers, all finite: x0, y0, x1, y1")
    height, width = shape
    x0, y0, x1, y1 = box
    if min(x1, width) - max(x0, 0) < 1 or min(y1, height) - max(y0, 0) < 1:
        raise SalsError(
            f"the box ({x0:g}, {y0:g}) to ({x1:g}, {y1:g}) covers nothing of the {width}x{height} frame; "
            "give x0, y0, x1, y1 with the top left corner first"
        )
