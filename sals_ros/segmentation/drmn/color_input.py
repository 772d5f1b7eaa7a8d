"""Bit depth reduction of a colour stream before it reaches the DRMN, which sees one frame at a time."""

import numpy as np

from sals_ros.io.message_decoding import FrameDecoder, Pixels
from sals_ros.segmentation.drmn.sensor import has_chroma


def reduce_color_depth(image: Pixels, decoder: FrameDecoder) -> Pixels:
    """Convert colour of more than 8 bits to rgb8 with the stream's `decoder`. Measurements keep their values."""
    if image[0].dtype != np.uint8 and has_chroma(image):
        return decoder.to_rgb(*image), "rgb8"
    return image
