"""Selection of the raw or the rectified camera model for a colour stream."""

from typing import Any

import numpy as np

from sals_ros.core.errors import SalsError
from sals_ros.mapping.camera_model import CameraModel, compute_rays

RECTIFIED_WORDS = {"rect", "rectified", "undistorted"}
RAW_WORDS = {"raw", "unrectified", "distorted"}
RAW_TOPIC_NAMES = {"image_color", "image_mono"}  # image_proc's debayered outputs
SAMPLE_GRID_SHAPE = (15, 15)
MAX_RAY_ERROR = 0.01  # metres per metre of depth


def infer_rectification(image_topic: str) -> bool | None:
    """Return whether `image_topic` is named as a rectified stream, or None if the name is inconclusive."""
    indications = set()
    for segment in image_topic.lower().split("/"):
        words = set(segment.split("_"))
        if words & RECTIFIED_WORDS:  # includes RealSense's image_rect_raw
            indications.add(True)
        elif words & RAW_WORDS or segment in RAW_TOPIC_NAMES:
            indications.add(False)
    return indications.pop() if len(indications) == 1 else None


def select_camera_model(camera_info: Any, rectified_setting: str, image_topic: str) -> CameraModel:
    """Return the camera model of the colour images. Raise if it is undetermined and the two models disagree."""
    is_rectified = infer_rectification(image_topic) if rectified_setting == "auto" else rectified_setting == "true"
    if is_rectified is not None:
        return CameraModel.from_info(camera_info, is_rectified)
    raw_camera = CameraModel.from_info(camera_info, rectified=False)
    rectified_camera = CameraModel.from_info(camera_info, rectified=True)
    ray_offsets = compute_rays(raw_camera, SAMPLE_GRID_SHAPE) - compute_rays(rectified_camera, SAMPLE_GRID_SHAPE)
    if np.all(np.linalg.norm(ray_offsets, axis=-1) <= MAX_RAY_ERROR):
        return raw_camera
    raise SalsError(
        f"the raw and rectified camera models differ, and image_topic='{image_topic}' does not identify "
        "which applies; set rectified to true or false"
    )
