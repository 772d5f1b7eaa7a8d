"""Projection between pixels and rays in the camera's optical frame."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from numpy.polynomial.polynomial import polyval

from sals_ros.core.errors import SalsError
from sals_ros.core.frame import Shape, format_size, is_same_aspect

MIN_PROJECTION_DEPTH = 0.01  # metres
RADIUS_MARGIN = 1.05  # the samples stop short of the image's corners
RADIUS_SAMPLE_SHAPE = (100, 100)
FISHEYE_SAMPLE_COUNT = 4096
FISHEYE_MODELS = ("equidistant", "fisheye")
FISHEYE_COEFFICIENT_COUNTS = (4,)
PINHOLE_COEFFICIENT_COUNTS = (4, 5, 8, 12, 14)


@dataclass(frozen=True)
class CameraModel:
    shape: Shape
    focal_length: tuple[float, float]  # (fx, fy) in pixels
    principal_point: tuple[float, float]  # (cx, cy) in pixels
    distortion: tuple[float, ...] = ()
    is_fisheye: bool = False

    @classmethod
    def from_info(cls, info: Any, rectified: bool = False) -> "CameraModel":
        """Build the model from a `CameraInfo`, with its region of interest and binning applied (REP 104)."""
        matrix = np.reshape(info.p if rectified and info.p[0] else info.k, (3, -1))
        has_focal_length = np.isfinite(matrix).all() and matrix[0, 0] > 0 and matrix[1, 1] > 0
        if not (has_focal_length and info.width and info.height):
            raise SalsError("the camera is not calibrated: its camera_info has no focal length or size")
        roi = info.roi
        binning = np.maximum([info.binning_x, info.binning_y], 1)
        width, height = (np.array([roi.width or info.width, roi.height or info.height]) // binning).tolist()
        focal_length = matrix.diagonal()[:2] / binning
        principal_point = (matrix[:2, 2] - (roi.x_offset, roi.y_offset)) / binning
        is_fisheye = not rectified and info.distortion_model in FISHEYE_MODELS
        is_distorted = is_fisheye or (not rectified and any(info.d))
        allowed_counts = FISHEYE_COEFFICIENT_COUNTS if is_fisheye else PINHOLE_COEFFICIENT_COUNTS
        if is_distorted and len(info.d) not in allowed_counts:
            raise SalsError(f"distortion_model='{info.distortion_model}' cannot have {len(info.d)} coefficients")
        distortion = tuple(info.d) if is_distorted else ()
        return cls((height, width), tuple(focal_length), tuple(principal_point), distortion, is_fisheye)

    def check_image_shape(self, shape: Shape) -> None:
        """Raise `SalsError` unless an image of `shape` has this camera's aspect ratio."""
        if not is_same_aspect(shape, self.shape):
            raise SalsError(
                f"camera_info describes a {format_size(self.shape)} camera, but the images are {format_size(shape)}"
            )

    def get_rays(self, shape: Shape) -> np.ndarray:
        """Return HxWx3 rays with z = 1 for an image of `shape` with the same field of view. NaN where z <= 0."""
        self.check_image_shape(shape)
        return compute_rays(self, shape)

    def project_points(self, x: np.ndarray, y: np.ndarray, z: np.ndarray, shape: Shape) -> np.ndarray:
        """Return the flat pixel index of each optical-frame point in an image of `shape`, or -1 outside the view."""
        is_in_view = z > MIN_PROJECTION_DEPTH
        inverse_depth = 1 / np.maximum(z, MIN_PROJECTION_DEPTH)
        x = x * inverse_depth
        y = y * inverse_depth
        if self.distortion:
            max_radius = RADIUS_MARGIN * compute_max_radius(self)
            is_in_view &= x * x + y * y <= max_radius**2  # beyond it, the polynomial folds back into the image
            x, y = self._distort(x * is_in_view, y * is_in_view)
        pixels = []
        for axis, normalized in enumerate((x, y)):
            side = shape[1 - axis]
            scale = side / self.shape[1 - axis]
            pixel = normalized * float(self.focal_length[axis] * scale) + float(
                (self.principal_point[axis] + 0.5) * scale
            )
            is_in_view &= (pixel >= 0) & (pixel < side)
            pixels.append(pixel.clip(0, side).astype(np.int32))
        return np.where(is_in_view, pixels[1] * shape[1] + pixels[0], -1)

    def _distort(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Apply the radial and tangential terms. `cv2.projectPoints` is too slow, as it also computes Jacobians."""
        squared_radius = x * x + y * y
        if self.is_fisheye:
            radius = np.sqrt(squared_radius) + 1e-9
            angle = np.arctan(radius)
            scale = angle * polyval(angle**2, (1, *self.distortion)) / radius
            return x * scale, y * scale
        k1, k2, p1, p2, k3, k4, k5, k6 = (*self.distortion, 0, 0, 0, 0)[:8]
        scale = polyval(squared_radius, (1, k1, k2, k3)) / polyval(squared_radius, (1, k4, k5, k6))
        scale += 2 * (p1 * y + p2 * x)
        return x * scale + p2 * squared_radius, y * scale + p1 * squared_radius


@lru_cache(maxsize=6)
def compute_max_radius(camera: CameraModel) -> float:
    """Return the greatest distance of a ray from the optical axis at z = 1."""
    return float(np.nanmax(np.linalg.norm(compute_rays(camera, RADIUS_SAMPLE_SHAPE)[..., :2], axis=-1)))


@lru_cache(maxsize=6)
def compute_rays(camera: CameraModel, shape: Shape) -> np.ndarray:
    axes = [(np.arange(shape[axis]) + 0.5) * camera.shape[axis] / shape[axis] - 0.5 for axis in (1, 0)]
    pixels = np.dstack(np.meshgrid(*axes))
    normalized = (pixels - camera.principal_point) / camera.focal_length
    if camera.is_fisheye:
        normalized = undistort_fisheye(normalized, camera.distortion)
    elif camera.distortion:
        fx, fy = camera.focal_length
        cx, cy = camera.principal_point
        matrix = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
        undistorted = cv2.undistortPoints(pixels.reshape(-1, 1, 2), matrix, np.array(camera.distortion))
        normalized = undistorted.reshape(pixels.shape)
    z = np.where(np.isnan(normalized[..., 0]), np.nan, 1)
    return np.dstack([normalized, z]).astype(np.float32)


def undistort_fisheye(points: np.ndarray, coefficients: tuple[float, ...]) -> np.ndarray:
    """Invert the equidistant model for normalised `points`. Return NaN from 90 degrees off the optical axis.

    `cv2.fisheye.undistortPoints` clamps the distorted angle to 90 degrees, which corrupts wide-angle rays.
    """
    angles = np.linspace(0, np.pi / 2, FISHEYE_SAMPLE_COUNT, endpoint=False)
    radii = angles * polyval(angles**2, (1, *coefficients))
    is_invertible = np.logical_and.accumulate(np.diff(radii, prepend=-1) > 0)
    point_radii = np.linalg.norm(points, axis=-1, keepdims=True)
    point_angles = np.interp(point_radii, radii[is_invertible], angles[is_invertible], right=np.nan)
    return points * np.tan(point_angles) / np.maximum(point_radii, np.finfo(float).tiny)
