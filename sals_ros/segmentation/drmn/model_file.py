"""The safetensors file that stores all sensors of a DRMN.

Tensor groups:

- `trunk/<name>`: DINOv2's embeddings and frozen blocks. A ResNet has none.
- `base/<name>`: the pretrained weights of a mapped layer, which never change. The mapped layers are a ResNet's
  convolutions, or the linear layers of DINOv2's other blocks.
- `owner/<name>`: the relevance maps of that layer: for each weight, the number of the owning sensor, or 0.
- `start/<name>`: the encoder's pretrained norms, biases and scales, with which each sensor is initialised.
- `<number>/<name>`: a sensor's owned weight values in index order, its copy of `start`, and its decoder.

Sensors are numbered from 1. Format 1 is format 2 without DINOv2 and without unknown outputs.
"""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, Field, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from sals_ros.core.errors import SalsError
from sals_ros.core.files import write_atomically
from sals_ros.runtime.weights import get_model_directory
from sals_ros.segmentation.drmn.sensor import Sensor

FORMAT_VERSION = 2
DEFAULT_SHARE_COUNT = 12  # default sensor capacity of a new file
DEFAULT_TRAINED_BLOCK_COUNT = 1
DINOV2 = "dinov2-small"
ENCODERS = (DINOV2, "resnet18", "resnet34", "resnet50", "resnet101")  # the default is first
Tensors = dict[str, np.ndarray]


class Contents(BaseModel):
    """The `contents` metadata entry. The field names are part of the file format."""

    encoder: str = Field(pattern=f"^({'|'.join(ENCODERS)})$")
    shares: int = Field(DEFAULT_SHARE_COUNT, ge=1, le=255)  # each sensor owns 1/shares of every mapped layer
    sensors: list[Sensor] = []
    trained_blocks: int = Field(0, ge=0, le=12)  # DINOv2's last blocks, which are mapped; the others are the trunk
    trunk_digest: str = Field(default="", pattern="^[0-9a-f]*$")

    @property
    def has_trunk(self) -> bool:
        return self.encoder == DINOV2


@dataclass(frozen=True)
class DrmnModel:
    """An open model file. The handle keeps the opened version readable while another process replaces the file."""

    path: Path
    contents: Contents
    _file: Any

    @classmethod
    def open(cls, path: str | Path) -> "DrmnModel":
        path = Path(path).expanduser()
        if not path.is_file():
            raise SalsError(f"there is no model file {path}; `sals drmn learn` creates one")
        try:
            file = safe_open(path, "numpy")
            metadata = file.metadata() or {}
            version = int(metadata["sals_drmn_format"])
            if version > FORMAT_VERSION:
                raise SalsError(
                    f"{path} has format {version} and this release reads up to {FORMAT_VERSION}; upgrade sals_ros"
                )
            return cls(path, Contents.model_validate_json(metadata["contents"]), file)
        except (SafetensorError, KeyError, ValidationError, ValueError) as error:
            raise SalsError(f"{path} is not a valid model from `sals drmn learn`; it may be truncated") from error

    def get_sensor(self, name: str) -> Sensor:
        for sensor in self.contents.sensors:
            if sensor.name == name:
                return sensor
        raise SalsError(f"{self.path} has no sensor '{name}'; it has {self._format_sensor_names()}")

    def check_sensor_names(self, names: Collection[str]) -> None:
        """Raise SalsError unless `names` is a non-empty collection of this model's sensor names."""
        if not names:
            raise SalsError(f"give NAME=TOPIC for each sensor to use; {self.path} has {self._format_sensor_names()}")
        for name in names:
            self.get_sensor(name)

    def read_tensors(self, group: str | int = "") -> Tensors:
        """Read one group, such as "base" or a sensor number, without its prefix. By default, read all tensors."""
        prefix = f"{group}/" if group else ""
        keys = self._file.keys()
        return {key.removeprefix(prefix): self._file.get_tensor(key) for key in keys if key.startswith(prefix)}

    def read_trunk_weights(self) -> Tensors:
        weights = self.read_tensors("trunk")
        if compute_digest(weights) != self.contents.trunk_digest:
            raise SalsError(f"{self.path} is damaged: the weights of its trunk do not match their checksum")
        return weights

    def read_sensor_weights(self, name: str) -> Tensors:
        """Return the state of a plain network for sensor `name`, verified against its digest."""
        sensor = self.get_sensor(name)
        sensor_number = self.contents.sensors.index(sensor) + 1
        try:
            weights = merge_weights(
                self.read_tensors("base"), self.read_tensors("owner"), self.read_tensors(sensor_number), sensor_number
            )
        except (KeyError, ValueError, IndexError):
            weights = {}
        if compute_digest(weights) != sensor.digest:
            raise SalsError(f"{self.path} is damaged: the weights of '{name}' do not match their checksum")
        return weights

    def compute_owner_fractions(self) -> list[float]:
        """Return the fraction of the mapped weights that is free, followed by each sensor's fraction."""
        bin_count = len(self.contents.sensors) + 1
        owner_maps = self.read_tensors("owner").values()
        counts = np.sum([np.bincount(owner_map.ravel(), minlength=bin_count) for owner_map in owner_maps], 0)
        return (counts / counts.sum()).tolist()

    def _format_sensor_names(self) -> str:
        return ", ".join(sensor.name for sensor in self.contents.sensors)


def get_encoder_directory(encoder: str, source: str = "") -> Path:
    """Return the directory of the pretrained weights for `encoder`. `source` is another hub name or a directory."""
    return get_model_directory(source or (f"facebook/{encoder}" if encoder == DINOV2 else f"timm/{encoder}.a1_in1k"))


def merge_weights(base: Tensors, owners: Tensors, learned: Tensors, sensor_number: int) -> Tensors:
    """Return `learned` with each mapped layer's owned values scattered into a copy of its `base` weights."""
    weights = dict(learned)
    for name, pretrained in base.items():
        weights[name] = pretrained.copy()
        weights[name].ravel()[np.flatnonzero(owners[name] == sensor_number)] = learned[name]
    return weights


def compute_digest(weights: Tensors) -> str:
    digest = hashlib.sha256()
    for name in sorted(weights):
        digest.update(np.ascontiguousarray(weights[name]).data)
    return digest.hexdigest()[:24]


def write_model(path: Path, contents: Contents, tensors: Mapping[str, np.ndarray]) -> None:
    metadata = {"sals_drmn_format": str(FORMAT_VERSION), "contents": contents.model_dump_json()}
    write_atomically(path, save(dict(tensors), metadata))
