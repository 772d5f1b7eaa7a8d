"""Pixels from `sensor_msgs` images. Messages are read by field name, so both rclpy's and rosbags' types work."""

import io
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

import cv2
import numpy as np
from PIL import Image
from rosbags.image.image import ImageError, convert_color, image_to_cvimage, to_cvtype

from sals_ros.core.errors import SalsError
from sals_ros.core.frame import Frame, check_size
from sals_ros.io.rvl import decode_rvl
from sals_ros.io.tone_mapping import BitDepthScaling, ContrastStretch

IMAGE_TYPE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE_TYPE = "sensor_msgs/msg/CompressedImage"
JPEG_FORMAT = "rgb8; jpeg compressed bgr8"  # the format of what `encode_jpeg` returns
DEPTH_HEADER_BYTES = 12  # bytes before the PNG or RVL data of a compressedDepth message
OPENCV_CHANNEL_ORDERS = {3: "bgr", 4: "bgra"}  # by channel count, for encodings that give no order
ENCODING_ALIASES = {"YUYV": "yuv422_yuy2"}  # written by the RealSense SDK

Pixels = tuple[np.ndarray, str]
"""An image at its full depth, and its ROS encoding ("generic" for OpenCV's own channel order)."""


def to_nanoseconds(stamp: Any) -> int:
    return stamp.sec * 1_000_000_000 + stamp.nanosec


def decode_frame(message: Any) -> Frame:
    """Decode a single `Image` or `CompressedImage`. The frames of a stream need one `FrameDecoder` instead."""
    return FrameDecoder().decode(message)


def decode_image(data: bytes | np.ndarray) -> np.ndarray:
    """Decode a JPEG, PNG or similar file to HxWx3 RGB uint8, applying its EXIF orientation."""
    return to_rgb(*decode_image_bytes(data))


def decode_pixels(message: Any) -> Pixels:
    return decode_compressed(message) if hasattr(message, "format") else decode_raw(message)


def decode_raw(message: Any) -> Pixels:
    height = message.height
    width = message.width
    encoding = message.encoding
    encoding = ENCODING_ALIASES.get(encoding, encoding)
    check_size(height, width)
    try:
        bits, _, _, channels = to_cvtype(encoding)
    except ImageError as error:
        raise SalsError(f"the image encoding {encoding[:40]!r} is not supported") from error
    data = np.frombuffer(message.data, np.uint8)
    row_bytes = width * channels * bits // 8
    step = max(message.step, row_bytes)  # some drivers leave it at zero
    if encoding in ("nv12", "nv21") and data.size >= step * (height * 3 // 2):
        height = height * 3 // 2  # this publisher's height leaves out the chroma rows
    if data.size < step * height:
        raise SalsError(f"a {width}x{height} {encoding} image needs {step * height} bytes, but has {data.size}")
    unpadded = np.ascontiguousarray(data[: step * height].reshape(height, step)[:, :row_bytes])
    unpadded_message = SimpleNamespace(
        height=height, width=width, encoding=encoding, is_bigendian=bool(message.is_bigendian), data=unpadded
    )
    return image_to_cvimage(unpadded_message), encoding  # type: ignore[arg-type]


def decode_compressed(message: Any) -> Pixels:
    data = np.frombuffer(message.data, np.uint8)
    source, _, method = (part.strip() for part in message.format.partition(";"))
    if "compressedDepth" in method:
        return decode_depth(data, source, "rvl" in method)
    pixels, encoding = decode_image_bytes(data)
    if (
        pixels.ndim == 2 and source.startswith("bayer_") and not method.endswith("mono8")
    ):  # else already converted to grey
        return pixels, source
    # Old publishers, and all for TIFF, give RGB to a codec that expects BGR.
    if pixels.ndim == 3 and (method.endswith(("rgb8", "rgb16")) or (method.startswith("tiff") and source[:3] == "rgb")):
        return pixels[..., ::-1].copy(), encoding
    return pixels, encoding


def decode_depth(data: np.ndarray, source_encoding: str, is_rvl: bool) -> Pixels:
    """Decode `compressedDepth` data. It stores 32FC1 metres as quantised inverse depth, with 0 for invalid pixels."""
    stored = decode_rvl(data[DEPTH_HEADER_BYTES:]) if is_rvl else decode_image_bytes(data[DEPTH_HEADER_BYTES:])[0]
    if source_encoding != "32FC1":
        return stored, "16UC1"
    scale, offset = data[4:DEPTH_HEADER_BYTES].view("<f4")
    with np.errstate(all="ignore"):
        return np.where(stored > 0, scale / (stored - offset), np.nan).astype(np.float32), "32FC1"


def decode_image_bytes(data: bytes | np.ndarray) -> Pixels:
    try:
        with Image.open(io.BytesIO(data)) as header:
            check_size(header.height, header.width)  # before decoding: a small file can hold a huge image
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise SalsError(f"{len(data)} bytes of data are not a JPEG, PNG or other image of a usable size") from error
    pixels = None
    with suppress(cv2.error):
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH)
    if pixels is None:
        raise SalsError(f"the {header.format} image is damaged or cut short")
    return pixels, "generic"


def is_color(image: Pixels) -> bool:
    """Return whether the pixel format has colour, whatever the content."""
    return image[0].ndim == 3 or image[1].startswith(("bayer", "nv"))


def to_rgb(pixels: np.ndarray, encoding: str) -> np.ndarray:
    """Convert a single image to HxWx3 RGB uint8. The frames of a stream need one `FrameDecoder` instead."""
    return FrameDecoder().to_rgb(pixels, encoding)


class FrameDecoder:
    """Convert the frames of one stream to RGB uint8, mapping more than 8 bits consistently from frame to frame."""

    def __init__(self) -> None:
        self._pixel_format: tuple[np.dtype, bool] | None = None
        self._tone_mapping: BitDepthScaling | ContrastStretch = ContrastStretch()

    def decode(self, message: Any) -> Frame:
        """Decode an `Image` or `CompressedImage` message."""
        return Frame(
            self.to_rgb(*decode_pixels(message)), to_nanoseconds(message.header.stamp), message.header.frame_id
        )

    def to_rgb(self, pixels: np.ndarray, encoding: str) -> np.ndarray:
        """Convert `pixels` in the ROS `encoding` to HxWx3 RGB uint8."""
        if not encoding[0].isalpha() or encoding == "generic":
            channels = 1 if pixels.ndim == 2 else pixels.shape[2]
            if channels not in (1, *OPENCV_CHANNEL_ORDERS):
                raise SalsError(f"an image with {channels} channels is not a displayable image")
            encoding = OPENCV_CHANNEL_ORDERS.get(channels, "mono") + "8"
        if pixels.dtype != np.uint8:
            pixels = self._reduce_bit_depth(pixels, encoding)
            encoding = encoding.replace("16", "8")
        try:
            return convert_color(pixels, encoding, "rgb8")
        except (ImageError, cv2.error) as error:
            raise SalsError(
                f"a {pixels.shape[1]}x{pixels.shape[0]} {encoding} image cannot be converted to RGB"
            ) from error

    def _reduce_bit_depth(self, pixels: np.ndarray, encoding: str) -> np.ndarray:
        is_color16 = pixels.dtype == np.uint16 and is_color((pixels, encoding))
        if self._pixel_format != (pixels.dtype, is_color16):
            self._pixel_format = (pixels.dtype, is_color16)
            self._tone_mapping = BitDepthScaling() if is_color16 else ContrastStretch()
        with np.errstate(all="ignore"):  # float images can hold any bit pattern
            return self._tone_mapping.convert(pixels)
