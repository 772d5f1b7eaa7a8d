"""A sensor's image format, input normalisation and classes. The field names are part of the model file format."""

import re
from typing import Literal

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from sals_ros.core.class_mask import UNLABELED
from sals_ros.core.errors import SalsError
from sals_ros.core.frame import MAX_SIDE, Shape, resize_image
from sals_ros.io.depth import convert_to_meters
from sals_ros.io.labels import resize_labels
from sals_ros.io.message_decoding import Pixels, is_color, to_rgb

Kind = Literal["colour", "grey", "thermal", "depth"]
Coding = Literal["8-bit", "16-bit", "float", "metric"]
SENSOR_NAME_PATTERN = r"^[A-Za-z](_?[A-Za-z0-9]){0,39}$"  # must be valid inside a topic name
ENCODER_STRIDE_PX = 16
OUTPUT_STRIDE_PX = 4  # of the decoder
MAX_Z_SCORE = 6.0  # larger outliers, such as a hot spot or a distant wall, would dominate the first layer
MIN_SIGNAL_RANGE = 0.1  # in standard deviations of the training images
KIND_NAME_PATTERNS: dict[Kind, str] = {
    "grey": "gr[ae]y|mono",
    "thermal": "therm|[lm]wir",
    "depth": "depth|(?<![a-z])tof(?![a-z])",
}


class InputFormat(BaseModel):
    """The pixel format of a sensor's images and the network's input size."""

    model_config = ConfigDict(frozen=True)

    kind: Kind
    coding: Coding
    width: int = Field(ge=ENCODER_STRIDE_PX, le=MAX_SIDE, multiple_of=ENCODER_STRIDE_PX)
    height: int = Field(ge=ENCODER_STRIDE_PX, le=MAX_SIDE, multiple_of=ENCODER_STRIDE_PX)

    @classmethod
    def from_image(cls, image: Pixels, kind: Kind, max_side: int) -> "InputFormat":
        """Scale the image size down to `max_side` pixels and round each side to at least two encoder strides."""
        shape = np.array(image[0].shape[:2])
        scale = min(1, max_side / shape.max())
        height, width = np.rint(shape * scale / ENCODER_STRIDE_PX).clip(2).astype(int) * ENCODER_STRIDE_PX
        _, coding = convert_pixels(image, kind)
        return cls(kind=kind, coding=coding, width=int(width), height=int(height))

    @property
    def shape(self) -> Shape:
        return self.height, self.width

    def preprocess_image(self, image: Pixels) -> np.ndarray:
        """Return HxWx3 uint8 for colour and HxWx1 float32 otherwise, at the input size. Invalid values are NaN."""
        return self.resize_values(self.convert_image(image))

    def convert_image(self, image: Pixels) -> np.ndarray:
        """Return the image's values at its own size. Reject an image with another coding."""
        values, coding = convert_pixels(image, self.kind)
        if coding != self.coding:
            raise SalsError(f"the image is {coding}, but this sensor's {self.kind} images are {self.coding}")
        return values

    def resize_values(self, values: np.ndarray) -> np.ndarray:
        """Resize the result of `convert_image` to the input size, as HxWxC."""
        if self.kind == "colour":
            return resize_image(values, self.width, self.height)
        # Depth uses nearest-neighbour sampling, because averaging creates depths between two surfaces.
        resize = resize_labels if self.kind == "depth" else resize_image
        return resize(values, self.width, self.height).astype(np.float32)[..., None]


class Sensor(InputFormat):
    name: str = Field(pattern=SENSOR_NAME_PATTERN)
    classes: tuple[str, ...] = Field(min_length=1, max_length=UNLABELED)
    ignore_id: int | None
    mean: float  # the network's input is (value - mean) / deviation
    deviation: float = Field(gt=0)
    digest: str = Field("", pattern="^[0-9a-f]*$")  # of the merged weights
    miou: float | None = None  # per cent, on the validation split
    unknown_threshold: float | None = Field(None, ge=0, le=1)  # None if the network has no unknown output
    class_frequencies: tuple[float, ...] = ()  # fractions of the labelled training pixels; empty in format 1
    class_reliabilities: tuple[float, ...] = ()  # smoothed IoUs from 0 to 1, for fusion; empty in format 1

    @property
    def output_count(self) -> int:
        return len(self.classes) + (self.unknown_threshold is not None)

    def has_signal(self, values: np.ndarray) -> bool:
        """Return whether the result of `preprocess_image` varies, after averaging away most of its noise."""
        if self.kind == "depth":  # a flat wall is a measurement, and a failed sensor has no valid value
            return not np.isnan(values).all()
        size = (self.width // ENCODER_STRIDE_PX, self.height // ENCODER_STRIDE_PX)
        means = cv2.resize(values, size, interpolation=cv2.INTER_AREA).reshape(-1, values.shape[2])
        means = means[~np.isnan(means[:, 0])]
        return bool(len(means)) and bool(np.ptp(means, axis=0).max() > MIN_SIGNAL_RANGE * self.deviation)


class AmbiguousKindError(SalsError):
    """Neither the sensor's name nor its pixel format determines its kind."""


def check_sensor_name(name: str) -> str:
    if not re.fullmatch(SENSOR_NAME_PATTERN, name):
        raise SalsError(f"'{name}' cannot name a sensor: use up to 40 letters, digits and underscores, as in thermal_2")
    return name


def has_chroma(image: Pixels) -> bool:
    """Return whether `image` has a colour encoding and is not a grey image stored as three equal channels."""
    pixels = image[0]
    return is_color(image) and (pixels.ndim == 2 or bool((pixels[..., :3] != pixels[..., :1]).any()))


def infer_kind(name: str, image: Pixels) -> Kind:
    """Infer the kind from `name` and the pixel format. Values cannot separate depth from thermal: both can be zero."""
    pixels = image[0]
    named_kinds = [kind for kind, pattern in KIND_NAME_PATTERNS.items() if re.search(pattern, name.lower())]
    if has_chroma(image):
        return "grey" if "grey" in named_kinds else "colour"
    if len(named_kinds) == 1 or named_kinds == ["grey", "thermal"]:  # grey and thermal convert values identically
        return named_kinds[0]
    if not named_kinds and pixels.ndim == 3:
        return "colour"
    if not named_kinds and pixels.dtype == np.uint8:
        return "grey"
    raise AmbiguousKindError(
        f"sensor '{name}' has single-channel {pixels.dtype} images, which may be depth, thermal or grey; "
        "put exactly one of these words in its name"
    )


def convert_pixels(image: Pixels, kind: Kind) -> tuple[np.ndarray, Coding]:
    """Return the values and their coding. Only colour is rescaled to 8 bits; other kinds keep physical units."""
    pixels = image[0]
    if kind == "colour":
        return to_rgb(*image), "8-bit"
    if has_chroma(image):
        if kind != "grey":
            raise SalsError(f"the image is in colour, but this is a {kind} sensor")
        pixels = cv2.cvtColor(to_rgb(*image), cv2.COLOR_RGB2GRAY)
    elif pixels.ndim == 3:
        pixels = np.ascontiguousarray(pixels[..., 0])
    if pixels.dtype == np.uint8:
        if kind == "depth":
            pixels = np.where(pixels > 0, pixels, np.float32("nan"))
        return pixels, "8-bit"
    if kind == "depth":
        return convert_to_meters(pixels), "metric"
    if pixels.dtype.kind == "f":
        return np.where(np.isfinite(pixels), pixels.astype(np.float32), np.float32("nan")), "float"
    return pixels.astype(np.float32), "16-bit"
