"""Object masks, read according to the conventions of the tools that write them."""

from pathlib import Path

import cv2
import numpy as np

from sals_ros.core.errors import SalsError, add_error_context
from sals_ros.core.mask import Mask
from sals_ros.io.label_files import LabelFile, read_label_file

MAX_ID = 32  # up to this value, or this count of values, samples can be object ids
COMPRESSION_NOISE = 24  # grey levels
MAX_WHITE_BORDER_FRACTION = 0.75


def read_mask(path: Path, image_path: Path | None = None) -> Mask:
    """Return the opaque pixels of `path` or, if it has no transparency, the non-black ones.

    `image_path` is the image that the mask annotates; its EXIF orientation can apply to the mask.
    """
    file = read_label_file(path, image_path)
    with add_error_context(path):
        mask = Mask.from_array(find_foreground(file))
    if mask is None:
        raise SalsError(f"{path} marks no object: all its pixels are zero")
    return mask


def find_foreground(file: LabelFile) -> np.ndarray:
    levels = get_levels(file)
    if file.alpha is not None and file.alpha.min() < file.alpha.max() / 2:
        opaque = file.alpha > file.alpha.max() / 2
        visible_levels = np.unique(levels[opaque])
        if len(visible_levels) == 2 and visible_levels[0] == 0:
            raise SalsError("both the black pixels and the transparent ones may be background; use only one of them")
        return opaque
    peak = levels.max()
    foreground = threshold_levels(levels, file.is_lossy)
    border = np.concatenate([foreground[0], foreground[-1], foreground[:, 0], foreground[:, -1]])
    is_dark_on_light = peak >= 200 and border.mean() > MAX_WHITE_BORDER_FRACTION
    if is_dark_on_light and levels.min() < peak:
        raise SalsError(
            "the border is light, so the object may be either the dark or the light pixels; "
            "save the object as white on black or, if it fills the border, as opaque on transparent"
        )
    return foreground


def get_levels(file: LabelFile) -> np.ndarray:
    """Return each pixel's brightest channel, or its palette index if the palette does not separate black."""
    if file.palette is None:
        return np.nan_to_num(file.samples.max(axis=2))
    indices = file.samples[..., 0]
    levels = file.palette.max(axis=1)[indices]
    return levels if levels.min() == 0 < levels.max() or levels.max() == 255 == file.palette[0].min() else indices


def threshold_levels(levels: np.ndarray, is_lossy: bool) -> np.ndarray:
    """Cut anti-aliased or compressed edges at half of the peak. Ids and cut-outs on black keep every level."""
    peak = float(levels.max())
    if is_lossy and 0 < peak <= MAX_ID:
        raise SalsError(f"the highest value is {peak:g}, which is within the compression noise; save the mask as PNG")
    nonzero = levels > (COMPRESSION_NOISE if is_lossy else 0)
    if peak <= MAX_ID and levels.dtype.kind != "f":
        return nonzero
    bright = levels > peak / 2
    dim = nonzero & ~bright
    if not dim.any():
        return nonzero
    is_saturated = np.count_nonzero(levels >= 0.9 * peak) > np.count_nonzero(bright) / 2
    gradient = cv2.morphologyEx(levels.astype(np.float32), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    has_dim_ids = np.mean(gradient[dim] == 0) > 0.5 and len(np.unique(levels)) <= MAX_ID and not nonzero.all()
    if is_saturated and not has_dim_ids:
        return bright
    if nonzero.mean() > 0.9:
        raise SalsError("this is not a mask: it has neither a black nor a transparent background")
    return nonzero
