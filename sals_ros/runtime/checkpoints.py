"""Publishers' `.pth` files, read without executing code and loaded strictly."""

import re
from collections.abc import Iterable
from pathlib import Path

import torch

from sals_ros.core.errors import SalsError

type Weights = dict[str, torch.Tensor]


def read_checkpoint(path: Path, hint: str) -> Weights:
    """Return the state dict in `path`, bare or inside a training checkpoint. `hint` ends each error message."""
    if not path.is_file():
        raise SalsError(f"there is no checkpoint at {path}; {hint}")
    try:
        weights = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # torch's reader raises almost any exception type for a damaged file
        raise SalsError(f"{path} is unreadable, truncated or not a file of plain weights; {hint}") from error
    if isinstance(weights, dict):
        weights = weights.get("state_dict", weights.get("model", weights))
    if not isinstance(weights, dict) or not all(
        isinstance(name, str) and isinstance(value, torch.Tensor) for name, value in weights.items()
    ):
        raise SalsError(f"{path} does not hold a network's weights; {hint}")
    return weights


def rename_weights(weights: Weights, rules: Iterable[tuple[str, str]]) -> Weights:
    """Apply each (pattern, replacement) to the keys, in order."""
    for pattern, replacement in rules:
        weights = {re.sub(pattern, replacement, name): value for name, value in weights.items()}
    return weights


def load_weights(module: torch.nn.Module, weights: Weights, error_prefix: str, hint: str) -> None:
    """Assign exactly `weights` to `module` as float32, and freeze it."""
    expected = {name: value.shape for name, value in module.state_dict().items()}
    actual = {name: value.shape for name, value in weights.items()}
    if mismatched := sorted(name for name in expected | actual if expected.get(name) != actual.get(name)):
        raise SalsError(
            f"{error_prefix}: {len(mismatched)} weights are missing, unexpected or of the wrong shape, "
            f"such as {mismatched[0]}; {hint}"
        )
    module.load_state_dict({name: value.float() for name, value in weights.items()}, assign=True)
    module.eval().requires_grad_(False)
