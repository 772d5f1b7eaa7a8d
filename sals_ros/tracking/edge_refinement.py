"""Aligning a mask's boundary with image edges, by a colour guided filter (He, Sun and Tang).

The network's masks have a quarter of its input resolution, and flow blurs them further.
"""

import cv2
import numpy as np

from sals_ros.core.frame import resize_image
from sals_ros.core.mask import Box, Mask

MAX_SIDE = 192  # pixels; the window is downscaled to this before the filter is solved
KERNEL_SIZE = 5  # of the box filter, in downscaled pixels
EPSILON = 1e-3 * 255**2  # regularization: colour variance below this is not an edge


def refine_edges(image: np.ndarray, mask: Mask, window: Box) -> Mask:
    """`window` is the crop in which `mask` was predicted, which determines its effective resolution."""
    scale = min(MAX_SIDE / np.sqrt(window.width * window.height), 1.0)
    margin = 2 * KERNEL_SIZE / scale
    box = Box.from_center(*mask.box.center, mask.box.width + margin, mask.box.height + margin, mask.shape)
    size = max(1, round(box.width * scale)), max(1, round(box.height * scale))
    crop = image[box.slices]
    coverage = resize_image(mask.to_array(box) * np.uint8(255), *size).astype(np.float32) / 255
    *slopes, offset = fit_guided_filter(cv2.split(resize_image(crop, *size).astype(np.float32)), coverage)
    # Apply the filter at up to twice that size; a higher resolution adds only noise.
    output_size = min(2 * size[0], box.width), min(2 * size[1], box.height)
    fitted = cv2.resize(offset - 0.5, output_size)
    for slope, channel in zip(slopes, cv2.split(resize_image(crop, *output_size)), strict=True):
        fitted += cv2.resize(slope, output_size) * channel
    return Mask.from_logits(fitted, box, mask.shape) or mask


def fit_guided_filter(channels: tuple[np.ndarray, ...], coverage: np.ndarray) -> list[np.ndarray]:
    """Return the three slopes and the offset of the local linear fit of `coverage` to `channels`, per pixel."""

    def box_filter(values: np.ndarray) -> np.ndarray:
        return cv2.blur(values, (KERNEL_SIZE, KERNEL_SIZE))

    means = [box_filter(channel) for channel in channels]
    mean_coverage = box_filter(coverage)
    edge = np.flatnonzero((mean_coverage > 1e-3) & (mean_coverage < 1 - 1e-3))  # elsewhere the slopes are zero
    mean = np.stack([plane.ravel()[edge] for plane in means], 1)
    covariance = np.empty((len(edge), 3, 3), np.float32)
    for i, j in zip(*np.triu_indices(3), strict=True):
        covariance[:, i, j] = covariance[:, j, i] = (
            box_filter(channels[i] * channels[j]).ravel()[edge] - mean[:, i] * mean[:, j]
        )
    cross_covariance = (
        np.stack([box_filter(channel * coverage).ravel()[edge] for channel in channels], 1)
        - mean * mean_coverage.ravel()[edge, None]
    )
    solved = np.linalg.solve(covariance + EPSILON * np.eye(3, dtype=np.float32), cross_covariance[..., None])[..., 0]
    slopes = np.zeros((3, *coverage.shape), np.float32)
    slopes.reshape(3, -1)[:, edge] = solved.T
    mean_coverage.ravel()[edge] -= (solved * mean).sum(1)
    return [box_filter(plane) for plane in (*slopes, mean_coverage)]
