"""Transfer of a label image from one camera to another, through the depth image of either."""

import numpy as np

from sals_ros.core.frame import Shape, get_shape
from sals_ros.io.labels import resize_labels
from sals_ros.mapping.camera_model import CameraModel
from sals_ros.mapping.pose import Pose

OCCLUSION_TOLERANCE = 0.1  # relative to the nearest point of a z-buffer cell; slanted surfaces need some
Z_BUFFER_CELL_SIDE = 1.5  # in depth pixels, so that a surface leaves no gaps between its points


def reproject_labels(
    labels: np.ndarray,
    shape: Shape,
    cameras: tuple[CameraModel, CameraModel],
    source_pose: Pose,
    depth: np.ndarray,
    is_source_depth: bool,
    fill_value: int,
) -> np.ndarray:
    """Return the source camera's `labels` as an image of `shape` in the target camera.

    `cameras` are the source's and the target's, and `source_pose` maps the source's optical frame to the target's.
    `depth` is in metres, with the field of view of the source if `is_source_depth`, and else of the target.
    A pixel gets `fill_value` if it has no depth, or if the source cannot see it.
    """
    depth_camera, other_camera = cameras if is_source_depth else cameras[::-1]
    pose = source_pose if is_source_depth else source_pose.invert()
    points = pose.transform_points(depth_camera.get_rays(get_shape(depth)) * depth[..., None])
    is_valid = np.isfinite(points).all(2)
    x, y, z = points[is_valid].T
    depth_focal_length = depth_camera.focal_length[0] * depth.shape[1] / depth_camera.shape[1]
    scale = depth_focal_length / other_camera.focal_length[0] / Z_BUFFER_CELL_SIDE
    row_count, column_count = (max(1, round(side * scale)) for side in other_camera.shape)
    cells = other_camera.project_points(x, y, z, (row_count, column_count))
    nearest_z = np.full(row_count * column_count + 1, np.inf)  # the last cell takes the points outside the view
    np.minimum.at(nearest_z, cells, z)
    if is_source_depth:
        is_nearest = (cells >= 0) & (z == nearest_z[cells])
        point_labels = resize_labels(labels, depth.shape[1], depth.shape[0])[is_valid]
        result = np.full((row_count, column_count), fill_value, labels.dtype)
        result.flat[cells[is_nearest]] = point_labels[is_nearest]
    else:
        pixels = other_camera.project_points(x, y, z, get_shape(labels))
        is_visible = (pixels >= 0) & (z <= (1 + OCCLUSION_TOLERANCE) * nearest_z[cells])
        result = np.full(depth.shape, fill_value, labels.dtype)
        result[is_valid] = np.where(is_visible, labels.take(pixels), fill_value)
    return resize_labels(result, shape[1], shape[0])
