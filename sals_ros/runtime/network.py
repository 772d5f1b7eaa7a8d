"""The description of a network from which any backend can build an engine."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import torch

type Sample = tuple[np.ndarray, ...]
FINGERPRINT_BYTES = 1 << 20


@dataclass(frozen=True)
class Network:
    """`build_module` and `get_samples` are called only when needed, so a cached network loads without torch."""

    name: str  # distinguishes the networks that have the same `sources`
    sources: tuple[Path, ...]  # the weights and the defining module; a change invalidates the cache entry
    build_module: Callable[[], "torch.nn.Module"]
    get_samples: Callable[[], Sequence[Sample]]  # realistic inputs of batch size 1, for export and int8 calibration
    quantize: bool = True
    is_transformer: bool = True  # False for a convolutional network
    requires_vnni_for_int8: bool = False  # without VNNI, fast int8 has 7-bit weights, which this network cannot afford
    smooth_quant: bool = True  # migrate activation outliers into the weights before quantizing
    float_layer_patterns: tuple[str, ...] = ()  # operations excluded from quantization; see `export_module`
    dynamic_axes: dict[int, tuple[int, ...]] = field(default_factory=dict)  # by input index


def compute_fingerprint(files: Sequence[Path]) -> str:
    """Hash the size and both ends of each file: fast for large weights, and unchanged by copying."""
    digest = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            digest.update(file.read(FINGERPRINT_BYTES))
            file.seek(max(0, path.stat().st_size - FINGERPRINT_BYTES))
            digest.update(file.read() + str(file.tell()).encode())
    return digest.hexdigest()[:12]
