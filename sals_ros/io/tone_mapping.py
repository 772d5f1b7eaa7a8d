"""Conversion of images with more than 8 bits per sample to 8 bits, with a mapping that is stable over a stream."""

from collections import deque
from typing import NamedTuple

import numpy as np

PERCENTILES = (0.1, 99.9)
SAMPLE_SIDE = 128  # samples along the shorter side, at least
MAX_CLIPPED_FRACTION = 0.5
MIN_RANGE_USAGE = 1 / 8
MAX_COLOR_CLIPPED_FRACTION = 0.25


class ValueRange(NamedTuple):
    """The input values that map to 0 and to 255."""

    low: float
    high: float


class ContrastStretch:
    """Stretch the narrow band of a thermal or depth stream to 8 bits.

    The range is kept until a frame has more than `MAX_CLIPPED_FRACTION` of its values outside it, or spans less than
    `MIN_RANGE_USAGE` of it. The previous range is then tried first, so a closed shutter has no lasting effect.
    """

    def __init__(self) -> None:
        self._ranges: deque[ValueRange] = deque(maxlen=2)  # the current range, then the previous one

    def convert(self, pixels: np.ndarray) -> np.ndarray:
        stride = max(1, min(pixels.shape[:2]) // SAMPLE_SIDE)
        samples = pixels[::stride, ::stride].astype(np.float64)
        samples = samples[np.isfinite(samples)]
        if not samples.size:
            return np.zeros(pixels.shape, np.uint8)
        return scale_to_uint8(pixels, self._select_range(samples))

    def _select_range(self, samples: np.ndarray) -> ValueRange:
        measured = ValueRange(*np.percentile(samples, PERCENTILES).tolist())
        if measured.low == measured.high:  # a uniform background, with at most a small object
            measured = ValueRange(float(samples.min()), float(samples.max()))
        if measured.low == measured.high:  # a blank frame has no range to measure
            return self._ranges[0] if self._ranges else measured
        for index, candidate in enumerate(self._ranges):
            clipped_fraction = np.mean((samples < candidate.low) | (samples > candidate.high))
            usage = (measured.high - measured.low) / (candidate.high - candidate.low)
            if clipped_fraction <= MAX_CLIPPED_FRACTION and usage >= MIN_RANGE_USAGE:
                self._ranges.rotate(-index)
                return candidate
        self._ranges.appendleft(measured)
        return measured


class BitDepthScaling:
    """Scale a colour stream that stores 8, 10, 12, 14 or 16 significant bits in uint16.

    The bit depth is estimated from the first frame that is not blank. It never decreases, and it increases only when
    more than `MAX_COLOR_CLIPPED_FRACTION` of a frame's values exceed it, so a highlight does not darken the image.
    """

    def __init__(self) -> None:
        self._maximum = 0

    def convert(self, pixels: np.ndarray) -> np.ndarray:
        colors = np.atleast_3d(pixels)[..., :3]
        maximum = self._maximum
        if not maximum or np.mean(colors > maximum) > MAX_COLOR_CLIPPED_FRACTION:
            peak = int(colors.max())
            maximum = next(2**bits - 1 for bits in range(8, 17, 2) if peak < 2**bits)
            if colors.min() < peak:
                self._maximum = maximum
        return scale_to_uint8(pixels, ValueRange(0, maximum))


def scale_to_uint8(pixels: np.ndarray, value_range: ValueRange) -> np.ndarray:
    """Map `value_range` linearly to [0, 255] and clip. NaN and infinity, which mark invalid pixels, become 0."""
    values = pixels.astype(np.promote_types(pixels.dtype, np.float32))
    values -= value_range.low
    values *= 255 / ((value_range.high - value_range.low) or 1)
    values += 0.5
    if pixels.dtype.kind == "f":
        values[~np.isfinite(pixels) | np.isnan(values)] = 0
    return np.clip(values, 0, 255, out=values).astype(np.uint8)
