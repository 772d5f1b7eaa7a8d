"""Selection of the object at the configured gaze point."""

from collections.abc import Sequence
from typing import NamedTuple

from sals_ros.core.frame import Frame, Shape, get_shape
from sals_ros.core.mask import Mask
from sals_ros.core.objects import SeenObject, find_object_at
from sals_ros.core.settings import Settings
from sals_ros.tracking.gaze import Gaze


class Observation(NamedTuple):
    """The gaze point of one frame and the mask selected by it."""

    frame: int  # index in the recording
    stamp: int  # nanoseconds
    shape: Shape
    point: tuple[int, int]  # x, y in pixels
    mask: Mask | None


def find_gazed_object(
    objects: Sequence[SeenObject], frame_index: int, frame: Frame, settings: Settings
) -> tuple[SeenObject | None, Observation]:
    """Return the object at the gaze point. In gaze mode, return the only object even if its mask misses the point."""
    shape = get_shape(frame.image)
    point = Gaze(settings.gaze_x, settings.gaze_y, 0).get_point(shape)
    gazed = objects[0] if settings.mode == "gaze" and objects else find_object_at(objects, *point)
    return gazed, Observation(frame_index, frame.stamp, shape, point, gazed.mask if gazed else None)
