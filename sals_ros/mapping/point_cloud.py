"""Organized point clouds with a label for each pixel of a class mask."""

import numpy as np

from sals_ros.core.class_mask import PALETTE
from sals_ros.core.frame import get_shape
from sals_ros.io.labels import resize_labels
from sals_ros.mapping.camera_model import CameraModel
from sals_ros.mapping.localization import check_alignment

# PCL's PointXYZRGBL
POINT_DTYPE = np.dtype([("x", "<f4"), ("y", "<f4"), ("z", "<f4"), ("rgb", "<f4"), ("label", "<u4")])
PACKED_COLORS = (PALETTE.astype("<u4") @ np.array([1 << 16, 1 << 8, 1], "<u4")).view("<f4")


def build_labeled_cloud(labels: np.ndarray, depth: np.ndarray, camera: CameraModel) -> np.ndarray:
    """Return an HxW array of `POINT_DTYPE` in the optical frame, with NaN where `depth` is invalid."""
    shape = get_shape(labels)
    check_alignment(get_shape(depth), shape)
    z = resize_labels(depth, shape[1], shape[0])
    rays = camera.get_rays(shape)
    cloud = np.empty(shape, POINT_DTYPE)
    cloud["x"] = rays[..., 0] * z
    cloud["y"] = rays[..., 1] * z
    cloud["z"] = rays[..., 2] * z
    cloud["rgb"] = PACKED_COLORS[labels]
    cloud["label"] = labels
    return cloud
