"""Localization of an object from its mask and an aligned depth image."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from sals_ros.core.errors import SalsError
from sals_ros.core.frame import Shape, format_size, get_shape, is_same_aspect
from sals_ros.core.mask import Mask
from sals_ros.core.objects import SeenObject
from sals_ros.io.labels import resize_labels
from sals_ros.mapping.camera_model import CameraModel

MAX_POINT_COUNT = 10_000  # per object
MIN_DEPTH_COVERAGE = 0.05  # fraction of a mask; below it, the valid depth lies on the mask's boundary or behind it
BOUNDARY_WIDTH_FRACTION = 0.004  # of the image width; the typical registration error between depth and colour
OUTLIER_DEVIATION_COUNT = 6.0  # median absolute deviations from the median depth
OUTLIER_MARGIN_METERS = 0.05
NEAREST_RANK_DIVISOR = 200  # the 0.5th percentile
SURFACE_GAP_FRACTION = 0.05  # of the depth
BOUNDS_PERCENTILE = 0.5
NAN_POINT = np.full(3, np.nan)


@dataclass(frozen=True)
class Location:
    distance: float  # median optical z in metres; NaN without depth
    points: np.ndarray  # Nx3 in the optical frame, without the mask's boundary; empty without a camera model
    pixels_per_point: int = 1

    @property
    def centroid(self) -> np.ndarray:
        return self._select_inliers().mean(0) if len(self.points) else NAN_POINT

    @property
    def nearest_point(self) -> np.ndarray:
        """Return the point at a low percentile of range; the minimum is noise.

        Outliers are included, so that a protruding part counts however far it is from the median.
        """
        if not len(self.points):
            return NAN_POINT
        rank = len(self.points) // NEAREST_RANK_DIVISOR
        ranges = np.linalg.norm(self.points, axis=1)
        return self.points[np.argpartition(ranges, rank)[rank]]

    @property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the centre and the sides of the axis-aligned box around the visible surface.

        Points that a gap in depth separates from the median are background, or an occluder, inside the mask.
        """
        if not len(self.points):
            return NAN_POINT, NAN_POINT
        points = self.points[np.argsort(self.points[:, 2])]
        is_gap = np.diff(points[:, 2], prepend=points[0, 2]) > SURFACE_GAP_FRACTION * points[:, 2]
        surface_ids = np.cumsum(is_gap)
        surface = points[surface_ids == surface_ids[len(points) // 2]]
        lower, upper = np.percentile(surface, (BOUNDS_PERCENTILE, 100 - BOUNDS_PERCENTILE), axis=0)
        return (lower + upper) / 2, upper - lower

    def _select_inliers(self) -> np.ndarray:
        deviations = np.abs(self.points[:, 2] - np.median(self.points[:, 2]))
        return self.points[deviations <= OUTLIER_DEVIATION_COUNT * np.median(deviations) + OUTLIER_MARGIN_METERS]


UNLOCATED = Location(math.nan, np.empty((0, 3), np.float32))


class LocatedObject(NamedTuple):
    seen_object: SeenObject
    location: Location


def check_alignment(depth_shape: Shape, image_shape: Shape) -> None:
    """Raise `SalsError` unless `depth_shape` has the aspect ratio of `image_shape`."""
    if not is_same_aspect(depth_shape, image_shape):
        raise SalsError(
            f"depth is {format_size(depth_shape)} and the images are {format_size(image_shape)}, "
            "so they are not aligned"
        )


def locate_mask(mask: Mask, depth: np.ndarray, camera: CameraModel | None) -> Location:
    """Locate `mask` in `depth`: HxW metres, NaN where invalid, with the same field of view at any resolution."""
    check_alignment(get_shape(depth), mask.shape)
    if mask.shape != depth.shape:
        resized_pixels = resize_labels(mask.to_array().view(np.uint8), *depth.shape[::-1])
        if (resized_mask := Mask.from_array(resized_pixels > 0)) is None:
            return UNLOCATED
        mask = resized_mask
    stride = math.ceil(math.sqrt(mask.area / MAX_POINT_COUNT))
    samples = np.s_[stride // 2 :: stride, stride // 2 :: stride] if min(mask.pixels.shape) > stride else np.s_[:, :]
    z = depth[mask.box.slices][samples]
    is_inside = mask.pixels[samples]
    is_valid = is_inside & ~np.isnan(z)
    valid_count = np.count_nonzero(is_valid)
    if valid_count <= MIN_DEPTH_COVERAGE * np.count_nonzero(is_inside):
        return UNLOCATED
    distance = float(np.median(z[is_valid]))
    if camera is None:
        return Location(distance, UNLOCATED.points)
    kernel_size = 2 * max(1, round(BOUNDARY_WIDTH_FRACTION * depth.shape[1])) + 1
    eroded = cv2.erode(mask.pixels.view(np.uint8), np.ones((kernel_size, kernel_size), np.uint8), borderValue=0)
    is_interior = is_valid & eroded[samples].view(bool)
    is_selected = is_interior if np.count_nonzero(is_interior) > valid_count / 4 else is_valid
    rays = camera.get_rays(mask.shape)[mask.box.slices][samples]
    points = rays[is_selected] * z[is_selected, None]
    return Location(distance, points[~np.isnan(points[:, 0])], stride * stride)
