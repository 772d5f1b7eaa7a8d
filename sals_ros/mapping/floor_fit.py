"""Estimation of a camera's height and tilt from the floor in one depth frame."""

import math
from typing import NamedTuple

import numpy as np

from sals_ros.core.errors import SalsError
from sals_ros.core.frame import get_shape
from sals_ros.mapping.camera_model import CameraModel, compute_rays
from sals_ros.mapping.depth_samples import reduce_depth

POINT_COUNT = 3000
HYPOTHESIS_COUNT = 600
REFINEMENT_COUNT = 3
RELATIVE_TOLERANCE = 0.03  # of the camera's distance from the plane
MIN_FLOOR_FRACTION = 0.15  # of the valid depth
MAX_BELOW_FRACTION = 0.05  # of the valid depth; a plane with more under it is a table top
BELOW_TOLERANCE = 0.15
MAX_NORMAL_ANGLE_DEGREES = 20.0  # between hypotheses of one surface


class Mounting(NamedTuple):
    """As the settings `camera_height`, `camera_pitch` and `camera_roll`, in metres and degrees."""

    height: float
    pitch: float
    roll: float
    floor_fraction: float  # of the valid depth


def estimate_mounting(depth: np.ndarray, camera: CameraModel) -> Mounting:
    """Fit the floor by RANSAC. Raise `SalsError` if no large plane has everything else on the camera's side.

    Of several such planes, the floor is the one that faces most nearly upward in the image.
    """
    camera.check_image_shape(get_shape(depth))
    samples = reduce_depth(depth)
    points = (compute_rays(camera, get_shape(samples)) * samples[..., None]).reshape(-1, 3).astype(float)
    points = points[~np.isnan(points[:, 0])]
    if len(points) < MIN_FLOOR_FRACTION * samples.size:
        raise SalsError(f"only {len(points) / samples.size:.0%} of the frame has depth; point the camera at the floor")
    rng = np.random.default_rng(0)
    points = rng.choice(points, POINT_COUNT)
    # A plane is the vector for which `plane @ point` is 1. It points from the camera to the plane.
    planes = np.linalg.pinv(rng.choice(points, (HYPOTHESIS_COUNT, 3))).sum(2)
    residuals = planes @ points.T - 1
    fractions = (np.abs(residuals) < RELATIVE_TOLERANCE).mean(1)
    is_candidate = (fractions >= MIN_FLOOR_FRACTION) & ((residuals > BELOW_TOLERANCE).mean(1) <= MAX_BELOW_FRACTION)
    if not is_candidate.any():
        raise SalsError(f"no plane covers {MIN_FLOOR_FRACTION:.0%} of the depth; face a level, clear floor")
    normals = planes[is_candidate] / np.linalg.norm(planes[is_candidate], axis=1, keepdims=True)
    is_floor = normals @ normals[normals[:, 1].argmax()] > math.cos(math.radians(MAX_NORMAL_ANGLE_DEGREES))
    plane = planes[is_candidate][(fractions[is_candidate] * is_floor).argmax()]
    for _ in range(REFINEMENT_COUNT):
        inliers = points[np.abs(points @ plane - 1) < RELATIVE_TOLERANCE]
        plane = np.linalg.lstsq(inliers / inliers[:, 2:], 1 / inliers[:, 2])[0]  # the noise is in the inverse depth
    height = 1 / float(np.linalg.norm(plane))
    right, down, forward = plane * height
    pitch = math.degrees(math.atan2(forward, math.hypot(right, down)))
    return Mounting(height, pitch, math.degrees(math.atan2(right, down)), len(inliers) / len(points))
