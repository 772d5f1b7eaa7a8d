"""The torch engine: float16 autocast on CUDA, float32 elsewhere."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from sals_ros.core.mask import Box
from sals_ros.runtime.engine import DeviceArray, DeviceArrays, Engine


class TorchEngine(Engine):
    """Needs no lock: the modules are stateless, and torch's inference and autocast modes are thread-local."""

    def __init__(self, module: torch.nn.Module, device: str, use_float16: bool) -> None:
        self.device = torch.device(device)
        self.module = module.eval().to(self.device)
        self._use_float16 = use_float16

    def __call__(self, *inputs: np.ndarray | DeviceArray) -> DeviceArrays:
        return self.run(self.module, *inputs)

    def run[T](self, function: Callable[..., T], *inputs: Any) -> T:
        """Call a method or submodule of `module` in this engine's precision. NumPy inputs are uploaded."""
        # A CUDA graph would outlive the tensors in autocast's cache.
        autocast = torch.autocast(self.device.type, torch.float16, enabled=self._use_float16, cache_enabled=False)
        with torch.inference_mode(), autocast:
            return function(*(self.upload(value) if isinstance(value, np.ndarray) else value for value in inputs))

    def upload(self, array: np.ndarray) -> torch.Tensor:
        return torch.tensor(np.ascontiguousarray(array), device=self.device)

    def download(self, array: torch.Tensor) -> np.ndarray:
        return (array.float() if array.is_floating_point() else array).cpu().numpy()

    def concatenate(self, arrays: Sequence[torch.Tensor]) -> torch.Tensor:
        return arrays[0] if len(arrays) == 1 else torch.cat(list(arrays))

    def resize_windows(self, image: np.ndarray, windows: Sequence[Box], size: int) -> torch.Tensor:
        pixels = self.upload(image).float()[None].permute(0, 3, 1, 2)
        crops = [
            functional.interpolate(
                pixels[(..., *window.slices)],
                (size, size),
                mode="bilinear",
                antialias=max(window.width, window.height) >= 2 * size,
            )
            for window in windows
        ]
        return self.concatenate(crops).permute(0, 2, 3, 1).round().to(torch.uint8)
