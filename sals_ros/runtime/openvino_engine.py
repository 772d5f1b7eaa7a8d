"""The OpenVINO engine, for x86 CPUs. Its device arrays are NumPy arrays."""

import threading
from collections.abc import Sequence

import numpy as np

from sals_ros.core.errors import SalsError
from sals_ros.core.frame import resize_image
from sals_ros.core.mask import Box
from sals_ros.runtime.engine import DeviceArrays, Engine
from sals_ros.runtime.model_cache import get_converted_model
from sals_ros.runtime.network import Network
from sals_ros.runtime.openvino_core import CORE

COMPILE_OPTIONS = {
    # The nodes share the cores with each other and with the robot's other processes.
    "ENABLE_CPU_PINNING": False,
    # Where the CPU has bfloat16, OpenVINO selects it, and its fused attention then gives wrong masks.
    "INFERENCE_PRECISION_HINT": "f32",
}


class OpenVinoEngine(Engine):
    """Models have a static batch size of 1, which is fastest on a few cores; a larger batch runs item by item."""

    def __init__(self, network: Network) -> None:
        model_path = get_converted_model(network)
        try:
            self._compiled_model = CORE.compile_model(model_path, "CPU", COMPILE_OPTIONS)
        except RuntimeError as error:
            raise SalsError(f"{model_path.parent} is damaged; delete it and run `sals models fetch`") from error
        self._request = self._compiled_model.create_infer_request()
        self._lock = threading.Lock()

    def __call__(self, *inputs: np.ndarray) -> DeviceArrays:
        if len(inputs[0]) == 1:
            return self._infer(inputs)
        results = [self._infer([array[index : index + 1] for array in inputs]) for index in range(len(inputs[0]))]
        return tuple(map(self.concatenate, zip(*results, strict=True)))

    def download(self, array: np.ndarray) -> np.ndarray:
        return array

    def concatenate(self, arrays: Sequence[np.ndarray]) -> np.ndarray:
        return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)

    def resize_windows(self, image: np.ndarray, windows: Sequence[Box], size: int) -> np.ndarray:
        return np.stack([resize_image(image[window.slices], size, size) for window in windows])

    def _infer(self, inputs: Sequence[np.ndarray]) -> DeviceArrays:
        with self._lock:
            return self._request.infer(inputs, share_inputs=True).to_tuple()
