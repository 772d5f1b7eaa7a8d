"""Locking and validation of a model file before a sensor is trained for it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from sals_ros.core.errors import SalsError
from sals_ros.segmentation.drmn.model_file import (
    DEFAULT_SHARE_COUNT,
    DEFAULT_TRAINED_BLOCK_COUNT,
    DINOV2,
    ENCODERS,
    Contents,
    DrmnModel,
)
from sals_ros.segmentation.drmn.sensor import check_sensor_name


def is_main_process() -> bool:
    """Return whether this process writes files and reports progress: under torchrun, only rank 0 does."""
    return os.environ.get("RANK", "0") == "0" or "TORCHELASTIC_RUN_ID" not in os.environ


@dataclass(frozen=True)
class SensorAddition:
    path: Path
    name: str
    contents: Contents  # before the sensor is added
    model: DrmnModel | None  # None if the file does not exist yet
    encoder_weights: str = ""

    def get_inherited_classes(self) -> tuple[Sequence[str] | None, int | None]:
        """Return the last sensor's class names and `ignore_id`. Default class names are not inherited."""
        if not self.contents.sensors:
            return None, None
        last_sensor = self.contents.sensors[-1]
        has_default_names = list(last_sensor.classes) == build_default_class_names(len(last_sensor.classes))
        class_names = None if has_default_names else last_sensor.classes
        return class_names, last_sensor.ignore_id


def build_default_class_names(class_count: int) -> list[str]:
    return [f"class {class_id}" for class_id in range(class_count)]


def build_contents(encoder: str | None = None, shares: int | None = None, blocks: int | None = None) -> Contents:
    """Return the contents of a file without sensors. None selects a default."""
    encoder = encoder or ENCODERS[0]
    if encoder not in ENCODERS:
        raise SalsError(f"there is no encoder '{encoder}'; the encoders are {', '.join(ENCODERS)}")
    if blocks and encoder != DINOV2:
        raise SalsError(f"blocks={blocks} applies only to {DINOV2}; every convolution of {encoder} is trained")
    block_count = (blocks or DEFAULT_TRAINED_BLOCK_COUNT) if encoder == DINOV2 else 0
    return Contents(encoder=encoder, shares=shares or DEFAULT_SHARE_COUNT, trained_blocks=block_count)


def lock_model_file(path: Path) -> AbstractContextManager[object]:
    """Exclude other training runs: two would claim the same weights, and the second would overwrite the first."""
    if not is_main_process():
        return nullcontext()
    resolved_path = path.resolve()
    try:
        return FileLock(resolved_path.with_name(f".{resolved_path.name}.lock")).acquire(timeout=0)
    except Timeout:
        raise SalsError(f"another `sals drmn learn` is adding a sensor to {path}; wait for it to finish") from None


@contextmanager
def open_sensor_addition(
    path: Path,
    name: str,
    encoder: str | None = None,
    shares: int | None = None,
    encoder_weights: str = "",
    blocks: int | None = None,
) -> Iterator[SensorAddition]:
    """Lock the model file for the duration of the context, and check that sensor `name` can be added to it."""
    path = path.expanduser()
    name = check_sensor_name(name)
    empty_contents = build_contents(encoder, shares, blocks)
    if path.is_dir():
        raise SalsError(f"{path} is a directory; give a model file, such as {path / 'robot.safetensors'}")
    with lock_model_file(path):
        model = DrmnModel.open(path) if path.exists() else None
        contents = model.contents if model else empty_contents
        sensor_names = [sensor.name for sensor in contents.sensors]
        if name.lower() in map(str.lower, sensor_names):
            raise SalsError(f"{path} has a sensor '{name}' already, which cannot be retrained; choose another name")
        if len(sensor_names) >= contents.shares:
            raise SalsError(f"{path} is full: {', '.join(sensor_names)} own all its weights; use another model file")
        for field, requested in (("encoder", encoder), ("shares", shares), ("trained_blocks", blocks)):
            stored = getattr(contents, field)
            if requested not in (None, stored):
                raise SalsError(f"{path} was created with {field}={stored} for all its sensors, not {requested}")
        yield SensorAddition(path, name, contents, model, encoder_weights)
