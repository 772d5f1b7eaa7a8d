"""The stored samples of label and mask files, at their full bit depth and aligned with their image."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, PngImagePlugin

from sals_ros.core.errors import SalsError
from sals_ros.io.image_files import apply_orientation, get_orientation, open_image

MODEL_LABELED = "model-labelled by sals_ros"
LOSSY_FORMATS = ("JPEG", "MPO", "HEIF", "AVIF")
PACKED_GRAY_SCALES = {"L;2": 85, "L;4": 17}  # factors by which decoders stretch 2-bit and 4-bit PNG samples


@dataclass(frozen=True)
class LabelFile:
    samples: np.ndarray  # HxWxC: palette indices, grey levels or RGB
    alpha: np.ndarray | None  # HxW; None if it is uniform
    palette: np.ndarray | None  # Nx3 RGB
    is_lossy: bool


def read_label_file(path: Path, image_path: Path | None = None) -> LabelFile:
    """Decode `path`, upright. `image_path` is the image that it annotates, if that is a file."""
    with open_image(path) as image:
        raw_mode = get_png_raw_mode(image)
        is_lossy = image.format in LOSSY_FORMATS or (image.format == "WEBP" and b"VP8L" not in path.read_bytes())
        palette = None
        alpha = None
        if raw_mode in ("RGB;16B", "RGBA;16B", "LA;16B"):  # Pillow would keep only the high byte
            decoded = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
            if decoded is None:
                raise SalsError("the PNG data is damaged or truncated")
            samples = decoded[..., 2::-1]
            alpha = decoded[..., 3] if decoded.shape[2] == 4 else None
        else:
            samples = np.atleast_3d(np.asarray(image.convert("RGB") if image.mode in ("CMYK", "YCbCr") else image))
            if image.mode in ("LA", "PA", "RGBA"):
                alpha = samples[..., -1]
                samples = samples[..., :-1]
            elif image.has_transparency_data and image.mode in ("P", "RGB"):
                alpha = np.asarray(image.convert("RGBA").getchannel("A"))
            if image.mode in ("P", "PA"):
                palette = np.array(image.getpalette(), np.uint8).reshape(-1, 3)
                palette = np.pad(palette, ((0, max(0, int(samples.max()) + 1 - len(palette))), (0, 0)))
            if raw_mode in PACKED_GRAY_SCALES:
                samples = samples // PACKED_GRAY_SCALES[raw_mode]
        orientation = get_orientation(image)
        is_upright = image.info.get("Comment") == MODEL_LABELED
    if orientation is None and image_path is not None and not is_upright:
        orientation = infer_orientation(path, (samples.shape[1], samples.shape[0]), image_path)
    samples = apply_orientation(samples.astype(np.uint8) if samples.dtype == bool else samples, orientation or 1)
    if alpha is not None:
        alpha = None if alpha.min() == alpha.max() else apply_orientation(alpha, orientation or 1)
    return LabelFile(samples, alpha, palette, is_lossy)


def get_png_raw_mode(image: Image.Image) -> str | None:
    """Return Pillow's name for the stored sample layout of a PNG that is not loaded yet."""
    if not isinstance(image, PngImagePlugin.PngImageFile) or not image.tile:
        return None
    decoder_arguments = image.tile[0].args
    return str(decoder_arguments[0] if isinstance(decoder_arguments, tuple) else decoder_arguments)


def infer_orientation(path: Path, size: tuple[int, int], image_path: Path) -> int:
    """Return the orientation of a label file of `size` (width, height) that has no EXIF orientation.

    Some annotation tools show an image upright and others as it is stored. Only the size can distinguish them.
    """
    with open_image(image_path) as image:
        orientation = get_image_orientation(image)
        stored_size = image.size
    if orientation == 1 or size != stored_size:
        return 1
    if orientation >= 5 and size[0] != size[1]:
        return orientation
    raise SalsError(
        f"{image_path} has EXIF orientation {orientation} and {path} has none, so it may match the upright or the "
        f"stored pixels; set its EXIF orientation to 1 if it is upright, or else to {orientation}"
    )


def get_image_orientation(image: Image.Image) -> int:
    """Return the orientation that still applies to `image.size`. HEIF and TIFF report their upright size."""
    return 1 if image.format in ("HEIF", "TIFF") else get_orientation(image) or 1
