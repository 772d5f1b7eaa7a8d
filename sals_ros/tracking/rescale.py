"""Conversion of boxes and masks between two resolutions of one view."""

import numpy as np

from sals_ros.core.frame import Shape, resize_image
from sals_ros.core.mask import Box, Mask


def rescale_box(box: Box, source_shape: Shape, target_shape: Shape) -> Box:
    scale_y, scale_x = np.divide(target_shape, source_shape).tolist()
    x, y = box.center
    return Box.from_center(x * scale_x, y * scale_y, box.width * scale_x, box.height * scale_y, target_shape)


def rescale_mask(mask: Mask, shape: Shape) -> Mask:
    """Return `mask` in a frame of `shape`. A mask too thin to survive downscaling becomes its bounding box."""
    if mask.shape == shape:
        return mask
    box = rescale_box(mask.box, mask.shape, shape)
    pixels = resize_image(mask.pixels.astype(np.float32), box.width, box.height) >= 0.5
    return Mask.from_array(pixels, box, shape) or Mask(box, np.ones_like(pixels), shape)
