"""Records of arrays in a temporary memory-mapped file, so that RAM does not limit their number."""

import tempfile
from collections.abc import Iterable, Mapping

import numpy as np
from platformdirs import user_cache_path

from sals_ros.core.errors import SalsError


def map_records(records: Iterable[Mapping[str, np.ndarray]]) -> np.ndarray:
    """Return `records`, whose arrays have the same shapes and types in each, as a read-only structured array."""
    directory = user_cache_path("sals_ros", ensure_exists=True)  # /tmp is often a tmpfs
    dtype = None
    with tempfile.TemporaryFile(dir=directory, buffering=0) as file:
        for record in records:
            dtype = [(name, array.dtype, array.shape) for name, array in record.items()]
            content = memoryview(b"".join(array.tobytes() for array in record.values()))
            try:
                while content:
                    content = content[file.write(content) :]
            except OSError as error:
                raise SalsError(
                    f"the training cache could not be written in {directory}: {error.strerror}; "
                    "free some space, or set XDG_CACHE_HOME"
                ) from error
        return np.memmap(file, dtype, "r") if dtype else np.empty(0)
