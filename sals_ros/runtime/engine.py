"""The contract between a network's callers and the library that runs it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from sals_ros.core.mask import Box

type DeviceArray = Any
"""An array in an engine's own memory. Callers only slice or split its batch axis, or pass it back to an engine."""

type DeviceArrays = tuple[DeviceArray, ...]


class Engine(ABC):
    """Runs one network. Threads may share an engine, and engines of one backend accept each other's arrays."""

    @abstractmethod
    def __call__(self, *inputs: np.ndarray | DeviceArray) -> DeviceArrays:
        """Run the network. Axis 0 of each input and output is the batch; NumPy inputs are uploaded."""

    @abstractmethod
    def download(self, array: DeviceArray) -> np.ndarray:
        """Return `array` in host memory. Floating-point arrays are float32."""

    @abstractmethod
    def concatenate(self, arrays: Sequence[DeviceArray]) -> DeviceArray:
        """Join `arrays` along the batch axis, without leaving the device."""

    @abstractmethod
    def resize_windows(self, image: np.ndarray, windows: Sequence[Box], size: int) -> DeviceArray:
        """Return the `windows` of the RGB `image` as B x size x size x 3 uint8. `image` is uploaded once."""

    def run_and_download(self, *inputs: np.ndarray | DeviceArray) -> tuple[np.ndarray, ...]:
        return tuple(map(self.download, self(*inputs)))
