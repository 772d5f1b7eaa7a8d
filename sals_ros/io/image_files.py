"""Decoding of image files, and their EXIF orientation."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps
from pillow_heif import register_heif_opener

from sals_ros.core.errors import SalsError
from sals_ros.core.frame import check_size
from sals_ros.io.message_decoding import Pixels, decode_image_bytes

register_heif_opener(thumbnails=False)
PILLOW_FORMATS = ("HEIF", "AVIF", "GIF")  # OpenCV decodes the others, faster and at their full bit depth


@contextmanager
def open_image(path: Path) -> Iterator[Image.Image]:
    """Open `path` and check its size before decoding. Errors in the block become a SalsError that names `path`."""
    try:
        with Image.open(path) as image:
            check_size(image.height, image.width)
            yield image
    except Image.UnidentifiedImageError as error:
        raise SalsError(f"{path}: the file is damaged or is not a JPEG, PNG or other supported image") from error
    except (SalsError, OSError, ValueError, SyntaxError, EOFError, RuntimeError, Image.DecompressionBombError) as error:
        cause = getattr(error, "strerror", None) or " ".join(str(error).split())
        raise SalsError(f"{path}: {cause}") from error


def read_pixels(path: Path) -> Pixels:
    """Return the upright image in OpenCV's channel order."""
    with open_image(path) as image:
        if image.format not in PILLOW_FORMATS:
            return decode_image_bytes(path.read_bytes())
        upright = ImageOps.exif_transpose(image)
        if upright.mode in ("L", "I;16"):
            return np.array(upright), "generic"
        return np.asarray(upright.convert("RGB"))[..., ::-1].copy(), "generic"


def get_orientation(image: Image.Image) -> int | None:
    """Return the EXIF orientation (1 to 8), or None if `image` has none."""
    orientation = image.getexif().get(ExifTags.Base.Orientation)
    return orientation if orientation in range(1, 9) else None


def apply_orientation(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Return a view of the stored `pixels` that is upright according to the EXIF `orientation`."""
    if orientation >= 5:
        pixels = pixels.swapaxes(0, 1)
    row_step = -1 if orientation in (3, 4, 7, 8) else 1
    column_step = -1 if orientation in (2, 3, 6, 7) else 1
    return pixels[::row_step, ::column_step]
