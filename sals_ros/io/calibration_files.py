"""Camera calibrations from JSON, ROS YAML and matrix files, in the form of `sensor_msgs/CameraInfo`."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml

from sals_ros.core.errors import SalsError, add_error_context
from sals_ros.core.files import MAX_BYTES, TextLoader, read_text
from sals_ros.core.frame import Shape
from sals_ros.core.scalars import is_decimal
from sals_ros.io.number_tables import read_table

DISTORTION_KEYS = ("k1", "k2", "p1", "p2", "k3")
EXPECTED_KEYS = "fx, fy, cx and cy, or camera_matrix as in a ROS calibration file"


class RegionOfInterest(NamedTuple):
    x_offset: int = 0
    y_offset: int = 0
    height: int = 0
    width: int = 0


@dataclass(frozen=True)
class Calibration:
    """The fields of a ROS 2 `CameraInfo`, and the depth unit if the file gives one."""

    height: int
    width: int
    k: Sequence[float]
    p: Sequence[float] = (0.0,) * 12
    d: Sequence[float] = ()
    distortion_model: str = "plumb_bob"
    binning_x: int = 0
    binning_y: int = 0
    roi: Any = RegionOfInterest()  # noqa: RUF009
    depth_scale: float | None = None

    @classmethod
    def from_message(cls, info: Any) -> "Calibration":
        """Convert a `CameraInfo` of ROS 2, or of ROS 1, whose matrix fields are in upper case."""
        k, p, d = (tuple(getattr(info, name if hasattr(info, name) else name.upper()).tolist()) for name in "kpd")
        return cls(info.height, info.width, k, p, d, info.distortion_model, info.binning_x, info.binning_y, info.roi)


def read_calibration(path: Path, image_shape: Shape) -> Calibration:
    """Read `path`. A calibration without an image size is taken to be for `image_shape`."""
    if not path.is_file():
        raise SalsError(f"there is no file {path}")
    fields = read_document(path) if path.suffix.lower() in (".json", ".yaml", ".yml") else read_matrix(path)
    with add_error_context(path):
        if not isinstance(fields, dict):
            fields = {"k": fields}
        return parse_calibration({key.strip().lower(): value for key, value in fields.items()}, image_shape)


def read_document(path: Path) -> Any:
    """Return JSON, or the first YAML document: `ros2 topic echo` ends each message with a separator."""
    text = read_text(path)
    is_json = path.suffix.lower() == ".json"
    try:
        return json.loads(text) if is_json else next(yaml.load_all(text, TextLoader), {})
    except (SalsError, ValueError, RecursionError, yaml.YAMLError) as error:
        raise SalsError(
            f"{path} is not valid {'JSON' if is_json else 'YAML'}: {' '.join(str(error).split())}"
        ) from None


def read_matrix(path: Path) -> list[float]:
    """Return the numbers in `path`, after any lines of text."""
    values: list[float] = []
    for row in read_table(path, MAX_BYTES):
        if not row.is_comment and (values or (is_decimal(row.cells[0]) and is_decimal(row.cells[-1]))):
            values += row.parse_numbers()
    if len(values) != 9:
        raise SalsError(f"{path} holds {len(values)} numbers; expected a 3x3 camera matrix, or a .json or .yaml file")
    return values


def parse_calibration(fields: Mapping[str, Any], image_shape: Shape) -> Calibration:
    def get_values(count: int | None, *keys: str) -> tuple[float, ...]:
        """Return the numbers of the first of `keys` that is present."""
        key = next((key for key in keys if fields.get(key) is not None), None)
        return () if key is None else parse_values(key, fields[key], count)

    if matrix := get_values(9, "camera_matrix", "k", "intrinsics"):
        fx, _, cx, _, fy, cy, *last_row = matrix
        if last_row != [0, 0, 1]:
            raise SalsError(f"the camera matrix ends with {last_row}; expected the rows `fx 0 cx`, `0 fy cy`, `0 0 1`")
    else:
        parameters = [get_values(1, *keys) for keys in (["fx"], ["fy"], ["cx", "ppx"], ["cy", "ppy"])]
        if not all(parameters):
            raise SalsError(f"expected {EXPECTED_KEYS}")
        (fx,), (fy,), (cx,), (cy,) = parameters
    (height,) = get_values(1, "height", "image_height") or image_shape[:1]
    (width,) = get_values(1, "width", "image_width") or image_shape[1:]
    has_size = "width" in fields or "image_width" in fields
    margin = 0 if has_size else 0.3  # without a size, an off-centre principal point indicates another resolution
    if min(fx, fy, width, height) < 1 or not all(margin < offset < 1 - margin for offset in (cx / width, cy / height)):
        raise SalsError(
            f"fx={fx:g}, fy={fy:g}, cx={cx:g} and cy={cy:g} do not fit {width:g}x{height:g} images; "
            "give them in pixels, with the width and height of the calibration in a .json or .yaml file"
        )
    named_coefficients = tuple((get_values(1, key) or (0.0,))[0] for key in DISTORTION_KEYS)
    binning_x, binning_y = (round((get_values(1, key) or (0,))[0]) for key in ("binning_x", "binning_y"))
    roi = fields["roi"] if isinstance(fields.get("roi"), dict) else {}
    return Calibration(
        round(height),
        round(width),
        (fx, 0, cx, 0, fy, cy, 0, 0, 1),
        get_values(12, "projection_matrix", "p") or Calibration.p,
        get_values(None, "distortion_coefficients", "d", "distortion", "coeffs") or named_coefficients,
        str(fields.get("distortion_model", Calibration.distortion_model)),
        binning_x,
        binning_y,
        RegionOfInterest(*(round(parse_values(key, roi.get(key, 0), 1)[0]) for key in RegionOfInterest._fields)),
        depth_scale=next(iter(get_values(1, "depth_unit_m", "depth_scale")), None),
    )


def parse_values(key: str, value: Any, count: int | None) -> tuple[float, ...]:
    """Flatten a number, nested lists, or a matrix with `rows`, `cols` and `data`."""
    cells = np.array(value.get("data") if isinstance(value, dict) else value, object).ravel()
    if not all(map(is_decimal, cells)) or count not in (None, len(cells)):
        expected = "a number" if count == 1 else f"{count or 'a list of'} numbers"
        raise SalsError(f"{key} must be {expected} with a decimal point, not {str(value)[:60]}")
    return tuple(map(float, cells))
