"""The on-disk cache of networks converted for OpenVINO."""

import logging
import os
import shutil
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from sals_ros.core.errors import SalsError
from sals_ros.runtime.network import Network, compute_fingerprint
from sals_ros.runtime.openvino_conversion import convert_network, requires_conv_rewrite
from sals_ros.runtime.openvino_core import CORE, ov

log = logging.getLogger(__name__)
MODEL_FILE = "model.xml"


def get_converted_model(network: Network) -> Path:
    """Return the cached model file, converting `network` first if needed. An entry appears atomically."""
    version = ov.__version__.partition("-")[0]
    suffix = "-no-vnni" if requires_conv_rewrite(network) else ""
    name = f"{network.name}-{compute_fingerprint(network.sources)}-{version}{suffix}"
    directory = user_cache_path("sals_ros", ensure_exists=True) / name
    if not directory.exists():
        with FileLock(f"{directory}.lock"):
            if not directory.exists():
                log.info("Preparing %s for this CPU; this happens once", network.name)
                temporary_directory = Path(f"{directory}.tmp")
                shutil.rmtree(temporary_directory, ignore_errors=True)
                save_model(convert_network(network), temporary_directory)
                temporary_directory.rename(directory)
    return directory / MODEL_FILE


def save_model(model: ov.Model, directory: Path) -> None:
    """Write, verify and fsync `model`, so that a power cut cannot leave a partial entry."""
    try:
        ov.save_model(model, directory / MODEL_FILE, compress_to_fp16=False)
        CORE.read_model(directory / MODEL_FILE)  # `save_model` does not report every failed write
    except RuntimeError as error:
        shutil.rmtree(directory, ignore_errors=True)
        raise SalsError(f"a prepared model could not be written in {directory.parent}; is the disk full?") from error
    for path in directory.iterdir():
        with path.open("rb") as file:
            os.fsync(file.fileno())
