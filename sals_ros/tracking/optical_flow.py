"""Dense optical flow between two small RGB patches."""

import math
from functools import lru_cache

import cv2
import numpy as np

MAX_FULL_RESOLUTION_AREA = 112**2  # pixels; on a larger patch, flow is computed at half the resolution
MOTION_KERNEL = (11, 11)
GLOBAL_MOTION_WEIGHT = 0.01  # relative to a neighbourhood in which every pixel has weight 1
# Flow that differs more from the object's is an occluder's or the background's. Relative to the object's side.
MAX_DEVIATION = 0.04


def compute_flow(patch: np.ndarray, source: np.ndarray) -> np.ndarray:
    """Return the offset of each pixel of `patch` to its position in `source`."""
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    flow.setFinestScale(int(patch.shape[0] * patch.shape[1] > MAX_FULL_RESOLUTION_AREA))
    return flow.calc(*(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in (patch, source)), None)


def replace_foreign_motion(flow: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Replace `flow` by the object's nearby motion where the two differ. `weights` select the object's pixels."""
    weighted = cv2.merge([flow[..., 0] * weights, flow[..., 1] * weights, weights + 1e-9])
    mean = np.array(cv2.mean(weighted)[:3], np.float32)
    mean *= GLOBAL_MOTION_WEIGHT / mean[2]
    x, y, total = cv2.split(cv2.blur(cv2.blur(weighted, MOTION_KERNEL), MOTION_KERNEL))
    total += mean[2]
    deviation_x = (x + mean[0]) / total - flow[..., 0]
    deviation_y = (y + mean[1]) / total - flow[..., 1]
    tolerance = MAX_DEVIATION * math.sqrt(1 + np.count_nonzero(weights))
    blend = np.clip(cv2.magnitude(deviation_x, deviation_y) / tolerance - 1, 0, 1)
    return flow + cv2.merge([blend * deviation_x, blend * deviation_y])


def warp_patch(source: np.ndarray, flow: np.ndarray) -> np.ndarray:
    points = build_grid(*flow.shape[:2]) + flow
    return cv2.remap(source, points, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)


@lru_cache(maxsize=64)
def build_grid(height: int, width: int) -> np.ndarray:
    return np.dstack(np.meshgrid(np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)))
