"""An object's colour distribution, to verify a tracker that relies heavily on shape and position."""

from dataclasses import dataclass

import numpy as np

from sals_ros.core.mask import Mask

OPPONENT_AXES = np.array([[1, -1, 0], [0.5, 0.5, -1]])  # red against green, and yellow against blue
NOISE_STD = 0.08  # of the brightness, for noise and white balance
SAMPLES_PER_SIDE = 48


@dataclass(frozen=True)
class ColorModel:
    """A Gaussian over chroma, relative to each pixel's brightness, so that shade and exposure change it little."""

    mean: np.ndarray
    covariance: np.ndarray

    @classmethod
    def fit(cls, image: np.ndarray, mask: Mask) -> "ColorModel":
        pixels = image[mask.box.slices]
        step = max(1, int(mask.area**0.5) // SAMPLES_PER_SIDE)
        inside = mask.pixels[::step, ::step]
        pixels = pixels[::step, ::step][inside] if inside.any() else pixels[mask.pixels]
        chroma = pixels @ OPPONENT_AXES.T / (pixels.mean(1, keepdims=True) + 20)
        return cls(chroma.mean(0), np.cov(chroma.T, bias=True) + NOISE_STD**2 * np.eye(2))

    def compute_distance(self, other: "ColorModel") -> float:
        """Return the Bhattacharyya distance."""
        pooled = (self.covariance + other.covariance) / 2
        difference = self.mean - other.mean
        log_determinants = np.log(np.linalg.det([pooled, self.covariance, other.covariance]))
        return float(difference @ np.linalg.solve(pooled, difference) / 8 + log_determinants @ (0.5, -0.25, -0.25))
