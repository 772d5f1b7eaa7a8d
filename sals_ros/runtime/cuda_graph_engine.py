"""The engine for networks of fixed shape on CUDA. It replays each as one graph, instead of hundreds of launches."""

import threading
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from sals_ros.runtime.engine import DeviceArray, DeviceArrays
from sals_ros.runtime.torch_engine import TorchEngine

WARM_UP_COUNT = 2  # eager runs before a capture, in which cuDNN and cuBLAS select their kernels
CAPTURE_LOCK = threading.Lock()  # torch allows one capture at a time in a process


class CapturedGraph(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]


class CudaGraphEngine(TorchEngine):
    """Captures a float16 graph for each batch size on its first use.

    The graphs share one memory pool, which is safe because they run one at a time and their outputs are copied.
    """

    def __init__(self, module: nn.Module, device: str) -> None:
        convert_weights_to_float16(module)
        super().__init__(module, device, use_float16=True)
        self._graphs: dict[tuple[tuple[int, ...], ...], CapturedGraph] = {}  # by the shapes of the inputs
        self._memory_pool = torch.cuda.graph_pool_handle()
        self._capture_stream = torch.cuda.Stream(self.device)
        self._lock = threading.Lock()

    def __call__(self, *inputs: np.ndarray | DeviceArray) -> DeviceArrays:
        with self._lock, torch.cuda.device(self.device):
            return self.run(self._replay_graph, *inputs)

    def _replay_graph(self, *inputs: Tensor) -> DeviceArrays:
        shapes = tuple(tuple(tensor.shape) for tensor in inputs)
        if shapes not in self._graphs:
            with CAPTURE_LOCK:
                self._graphs[shapes] = self._capture_graph(inputs)
        captured = self._graphs[shapes]
        for buffer, tensor in zip(captured.inputs, inputs, strict=True):
            buffer.copy_(tensor)
        captured.graph.replay()
        return tuple(output.clone() for output in captured.outputs)

    def _capture_graph(self, samples: tuple[Tensor, ...]) -> CapturedGraph:
        inputs = tuple(sample.clone() for sample in samples)
        self._capture_stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._capture_stream):
            for _ in range(WARM_UP_COUNT):
                self.module(*inputs)
        torch.cuda.current_stream().wait_stream(self._capture_stream)
        graph = torch.cuda.CUDAGraph()
        # Other engines' threads keep using the device during the capture.
        with torch.cuda.graph(graph, self._memory_pool, self._capture_stream, capture_error_mode="thread_local"):
            outputs = tuple(self.module(*inputs))
        return CapturedGraph(graph, inputs, outputs)


def convert_weights_to_float16(module: nn.Module) -> None:
    """Convert the weights that autocast would convert on every replay. Other modules may share the originals."""
    for layer in module.modules():
        if isinstance(layer, nn.Linear | nn.Conv2d | nn.ConvTranspose2d):
            for name, parameter in list(layer.named_parameters(recurse=False)):
                setattr(layer, name, nn.Parameter(parameter.detach().half(), requires_grad=False))
