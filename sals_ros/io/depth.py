"""Depth units and invalid values (REP 117 and 118), handled in one place."""

import numpy as np

from sals_ros.core.errors import SalsError

SATURATED = 65535  # Kinect drivers' value for no return
MIN_DEPTH_UNIT = 1e-6  # metres


def convert_to_meters(pixels: np.ndarray, units_per_meter: float | None = None) -> np.ndarray:
    """Return HxW float32 metres along the optical axis, with NaN in holes.

    Without `units_per_meter`, 16-bit values are millimetres and floats are metres.
    """
    if pixels.ndim != 2 or not (pixels.dtype == np.uint16 or pixels.dtype.kind == "f"):
        channels = np.atleast_3d(pixels).shape[2]
        raise SalsError(f"depth must be 16UC1 millimetres or 32FC1 metres, not {channels} channel(s) of {pixels.dtype}")
    if pixels.dtype == np.uint16:
        meters = pixels / np.float32(units_per_meter or 1000)
        return np.where((pixels == 0) | (pixels == SATURATED), np.float32("nan"), meters)
    meters = pixels.astype(np.float32) / np.float32(units_per_meter or 1)
    return np.where((pixels > 0) & np.isfinite(pixels), meters, np.float32("nan"))


def parse_depth_scale(depth_scale: float) -> float:
    """Return units per metre. Both conventions are in use: 0.001 and 1000 each mean millimetres."""
    if not MIN_DEPTH_UNIT <= depth_scale <= 1 / MIN_DEPTH_UNIT:
        raise SalsError(
            f"depth_scale cannot be {depth_scale:g}: expected metres per unit, such as 0.001, or units per metre"
        )
    return max(depth_scale, 1 / depth_scale)
