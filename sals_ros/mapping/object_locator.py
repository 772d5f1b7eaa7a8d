"""The localization stage: the positions of a frame's objects."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from sals_ros.core.class_mask import render_class_mask
from sals_ros.core.errors import SalsError
from sals_ros.core.frame import Shape, get_shape
from sals_ros.core.objects import SeenObject
from sals_ros.mapping.camera_model import CameraModel
from sals_ros.mapping.localization import UNLOCATED, LocatedObject, check_alignment, locate_mask
from sals_ros.mapping.point_cloud import build_labeled_cloud


@dataclass(frozen=True)
class LocalizationResult:
    located_objects: list[LocatedObject]
    image_shape: Shape | None  # of the most recent mask
    depth: np.ndarray | None  # HxW metres, NaN where invalid
    camera: CameraModel | None  # None without `depth`
    sensor_error: str  # why `depth` or `camera` is None

    def build_point_cloud(self, mask_ids: Mapping[str, int]) -> np.ndarray:
        """Return the labelled cloud of the frame. Raise `SalsError` if there is a `sensor_error`."""
        if self.depth is None or self.camera is None:
            raise SalsError(self.sensor_error)
        objects = [located.seen_object for located in self.located_objects]
        labels = render_class_mask(objects, self.image_shape or self.camera.shape, mask_ids)
        return build_labeled_cloud(labels, self.depth, self.camera)


class ObjectLocator:
    """Degrades with its inputs: distances need depth, and positions also a camera model."""

    def __init__(self) -> None:
        self._image_shape: Shape | None = None

    def process_frame(
        self,
        objects: Sequence[SeenObject],
        get_depth: Callable[[], np.ndarray],
        get_camera_model: Callable[[], CameraModel],
    ) -> LocalizationResult:
        """Locate the objects. A getter raises `SalsError` for a missing input, which becomes `sensor_error`."""
        self._image_shape = next((item.mask.shape for item in objects if item.mask), self._image_shape)
        depth, camera, sensor_error = self._get_sensor_inputs(get_depth, get_camera_model)
        located_objects = [
            LocatedObject(item, locate_mask(item.mask, depth, camera) if item.mask and depth is not None else UNLOCATED)
            for item in objects
        ]
        return LocalizationResult(located_objects, self._image_shape, depth, camera, sensor_error)

    def _get_sensor_inputs(
        self, get_depth: Callable[[], np.ndarray], get_camera_model: Callable[[], CameraModel]
    ) -> tuple[np.ndarray | None, CameraModel | None, str]:
        """Return the depth, the camera model, and the reason if either is unusable."""
        try:
            depth = get_depth()
            depth_shape = get_shape(depth)
            check_alignment(depth_shape, self._image_shape or depth_shape)
        except SalsError as error:
            return None, None, str(error)
        try:
            camera = get_camera_model()
            camera.check_image_shape(depth_shape)
        except SalsError as error:
            return depth, None, str(error)
        return depth, camera, ""
