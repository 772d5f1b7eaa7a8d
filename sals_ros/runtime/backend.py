"""Selecting the device and the engine."""

import ctypes.util
import platform
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sals_ros.core.errors import SalsError
from sals_ros.core.settings import RuntimeSettings
from sals_ros.runtime.engine import Engine
from sals_ros.runtime.network import Network

if TYPE_CHECKING:
    import torch

    from sals_ros.runtime.torch_engine import TorchEngine


@dataclass(frozen=True)
class Backend:
    device: str  # "cpu", "cuda" or "cuda:N"
    precision: str  # "int8" (OpenVINO), "float16" or "float32" (torch)

    @classmethod
    def select(cls, settings: RuntimeSettings) -> "Backend":
        device = settings.device
        if device == "auto":
            device = "cuda" if count_gpus() else "cpu"
        elif device != "cpu" and int(device.partition(":")[2] or 0) >= (gpu_count := count_gpus()):
            valid = ", ".join(["auto", "cpu", *(f"cuda:{index}" for index in range(gpu_count))])
            raise SalsError(f"device '{device}': torch finds no such GPU; valid here: {valid}")
        if settings.accelerate and device != "cpu":
            return cls(device, "float16")
        if settings.accelerate and platform.machine() == "x86_64":
            return cls(device, "int8")
        return cls(device, "float32")

    def load(self, network: Network) -> Engine:
        if self.precision == "int8":
            from sals_ros.runtime.openvino_engine import OpenVinoEngine

            return OpenVinoEngine(network)
        if self.precision == "float16" and not network.dynamic_axes:
            from sals_ros.runtime.cuda_graph_engine import CudaGraphEngine

            return CudaGraphEngine(network.build_module(), self.device)
        return self.load_module(network.build_module())

    def load_module(self, module: "torch.nn.Module") -> "TorchEngine":
        """Return a torch engine for a module that is not exported, such as one with variable input sizes."""
        from sals_ros.runtime.torch_engine import TorchEngine

        return TorchEngine(module, self.device, use_float16=self.precision == "float16")

    def __str__(self) -> str:
        return f"{self.device} ({'OpenVINO' if self.precision == 'int8' else 'torch'} {self.precision})"


def count_gpus() -> int:
    if not ctypes.util.find_library("cuda"):  # without a driver, skip the slow import of torch
        return 0
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0
