"""The training loop, shared by the default method and all baselines."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import distributed

from sals_ros.core.errors import SalsError
from sals_ros.segmentation.drmn.training.batches import Batch, Task
from sals_ros.segmentation.drmn.training.loss import SegmentationLoss
from sals_ros.segmentation.drmn.training.schedule import Schedule

WEIGHT_DECAY = 0.01
SGD_MOMENTUM = 0.9
WARM_UP_FRACTION = 0.1  # of the steps
LossFunction = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]  # of logits and labels


class StepResult(NamedTuple):
    epoch: int  # from 0
    loss: float
    ends_epoch: bool


class Method(torch.nn.Module):
    """Trains every weight. Subclasses add loss terms, scale learning rates, or run after each epoch."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def forward(self, batch: Batch, compute_loss: LossFunction) -> torch.Tensor:
        return compute_loss(self.network(*batch.inputs), batch.labels)

    def get_lr_multiplier(self, parameter_name: str) -> float:
        is_encoder = parameter_name.startswith("network.encoder.")
        return getattr(self.network, "ENCODER_LR_MULTIPLIER", 1.0) if is_encoder else 1.0

    def end_epoch(self, completed_fraction: float) -> None:
        """Run after each epoch. `completed_fraction` is the fraction of all epochs that is complete."""


class Trainer:
    """Trains `method` on `tasks`. Under torchrun, each process takes its own batch of every step."""

    def __init__(self, method: Method, tasks: Sequence[Task], schedule: Schedule, device: torch.device) -> None:
        self.method = method.to(device)
        self.device = device
        self._tasks = tasks
        self._schedule = schedule
        self._module: torch.nn.Module = method
        self._rank = 0
        self._world_size = 1
        if distributed.is_initialized():
            self._rank = distributed.get_rank()
            self._world_size = distributed.get_world_size()
            self._module = torch.nn.parallel.DistributedDataParallel(method, broadcast_buffers=False)
        self._example_keys = np.array(
            [(task_index, dataset_index) for task_index, task in enumerate(tasks) for dataset_index in task.indices]
        )
        self.steps_per_epoch = math.ceil(len(self._example_keys) / (schedule.batch_size * self._world_size))
        self.optimizer = build_optimizer(method, schedule)
        self._scaler = torch.amp.GradScaler(device.type, enabled=select_autocast_dtype(device) == torch.float16)
        self.compute_loss = SegmentationLoss(tasks, device)

    def run_steps(self, first_epoch: int = 0) -> Iterator[StepResult]:
        """Train and yield after each step. Each epoch has its own seed, so resuming does not change the result."""
        schedule = self._schedule
        for epoch in range(first_epoch, schedule.epochs):
            torch.manual_seed(hash((schedule.seed, epoch, self._rank)) % 2**32)
            order = np.random.default_rng((schedule.seed, epoch)).permutation(len(self._example_keys))
            batches = np.resize(order, (self.steps_per_epoch, self._world_size, schedule.batch_size))[:, self._rank]
            for step_index, batch_indices in enumerate(batches):
                self._set_learning_rate((epoch + (step_index + 0.5) / self.steps_per_epoch) / schedule.epochs)
                loss = self._train_step(self._load_batch(self._example_keys[batch_indices]))
                ends_epoch = step_index == self.steps_per_epoch - 1
                if ends_epoch:
                    self.method.end_epoch((epoch + 1) / schedule.epochs)
                yield StepResult(epoch, loss, ends_epoch)

    def _load_batch(self, example_keys: np.ndarray) -> Batch:
        """Load and augment the examples given by Nx2 rows of task index and dataset index."""
        task_indices, dataset_indices = example_keys.T
        task_batches = [
            self._tasks[task_index].load_augmented_batch(dataset_indices[task_indices == task_index], self.device)
            for task_index in np.unique(task_indices)
        ]
        if len(task_batches) == 1:
            return task_batches[0]
        inputs, labels = zip(*task_batches, strict=True)
        return Batch(tuple(map(torch.cat, zip(*inputs, strict=True))), torch.cat(labels))

    def _train_step(self, batch: Batch) -> float:
        self.method.train()
        with enable_autocast(self.device):
            loss = self._module(batch, self.compute_loss)
        loss_value = loss.item()
        if not math.isfinite(loss_value):
            raise SalsError(f"training has diverged at rate={self._schedule.learning_rate:g}; use a lower rate")
        self.optimizer.zero_grad()
        self._scaler.scale(loss).backward()
        self._scaler.step(self.optimizer)
        self._scaler.update()
        return loss_value

    def _set_learning_rate(self, completed_fraction: float) -> None:
        schedule_factor = 1.0
        if self._schedule.optimizer == "adamw":
            warm_up_factor = min(completed_fraction / WARM_UP_FRACTION, 1)
            schedule_factor = warm_up_factor * (1 + math.cos(math.pi * completed_fraction)) / 2
        for group in self.optimizer.param_groups:
            group["lr"] = self._schedule.learning_rate * group["lr_multiplier"] * schedule_factor


def build_optimizer(method: Method, schedule: Schedule) -> torch.optim.Optimizer:
    parameters_by_multiplier: dict[float, list[torch.nn.Parameter]] = {}
    for name, parameter in method.named_parameters():
        if parameter.requires_grad:
            parameters_by_multiplier.setdefault(method.get_lr_multiplier(name), []).append(parameter)
    groups = [
        {"params": parameters, "lr_multiplier": multiplier}
        for multiplier, parameters in parameters_by_multiplier.items()
    ]
    if schedule.optimizer == "sgd":
        return torch.optim.SGD(groups, schedule.learning_rate, SGD_MOMENTUM)
    return torch.optim.AdamW(groups, schedule.learning_rate, weight_decay=WEIGHT_DECAY, fused=True)


def select_autocast_dtype(device: torch.device) -> torch.dtype | None:
    """Select bfloat16 only with hardware support, since its emulation is slower than float32."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else None


def enable_autocast(device: torch.device) -> torch.autocast:
    dtype = select_autocast_dtype(device)
    return torch.autocast(device.type, dtype, enabled=dtype is not None)
