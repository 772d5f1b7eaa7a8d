"""Hypothesis strategies for masks."""

import numpy as np
from hypothesis.extra.numpy import arrays

MASK_SHAPE = (9, 13)
non_empty_pixels = arrays(bool, MASK_SHAPE).filter(np.any)
