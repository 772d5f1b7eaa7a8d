"""Encoding of a sensor's values as the three-channel images that DINOv2 reads."""

import cv2
import numpy as np

from sals_ros.segmentation.drmn.sensor import MAX_Z_SCORE, Sensor

NOMINAL_FOCAL_LENGTH = 0.8  # in image widths; an error only tilts the normals, consistently for a sensor
DEPTH_BLUR_SIGMA_PX = 1.2  # suppresses the quantization steps of depth
NORMAL_GAIN = 2.0  # gives the normals about unit variance


def encode_values(values: np.ndarray, sensor: Sensor) -> np.ndarray:
    """Convert HxWxC values from `InputFormat.preprocess_image` to HxWx3 float32 z-scores. NaN becomes 0."""
    if sensor.kind == "depth":
        image = encode_depth(values[..., 0], sensor)
    else:
        image = (values - np.float32(sensor.mean)) / np.float32(sensor.deviation)
    image = cv2.patchNaNs(image.clip(-MAX_Z_SCORE, MAX_Z_SCORE), 0)
    return image if image.shape[2] == 3 else image.repeat(3, 2)


def encode_depth(depth: np.ndarray, sensor: Sensor) -> np.ndarray:
    """Return the surface normals' x and y, and the standardised log depth. They are NaN where `depth` is."""
    is_valid = depth > 0
    log_depth = np.log(np.where(is_valid, depth / np.float32(sensor.mean), 1))
    weights = cv2.GaussianBlur(is_valid.astype(np.float32), (0, 0), DEPTH_BLUR_SIGMA_PX)
    log_depth = cv2.GaussianBlur(log_depth, (0, 0), DEPTH_BLUR_SIGMA_PX) / np.maximum(weights, 1e-6)
    focal_length = NOMINAL_FOCAL_LENGTH * depth.shape[1]
    slope_y, slope_x = np.gradient(log_depth, 1 / focal_length)
    y, x = ((np.arange(side, dtype=np.float32) - side / 2) / focal_length for side in depth.shape)
    slope_z = 1 + x * slope_x + y[:, None] * slope_y
    scale = NORMAL_GAIN / np.sqrt(slope_x**2 + slope_y**2 + slope_z**2)
    image = np.dstack([slope_x * scale, -slope_y * scale, log_depth * (sensor.mean / sensor.deviation)])
    image[~is_valid] = np.nan
    return image


def halve_image(image: np.ndarray) -> np.ndarray:
    """Return the encoded `image` at the size that the head's stem reads."""
    return cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
