"""The DRMN paper's experiment: each method learns the sensors in sequence, in one shared training loop."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np
import torch

from sals_ros.core.progress import Progress
from sals_ros.segmentation.drmn.baselines.learned_maps import DISJOINT_LAYER_PREFIXES, LearnedMaps
from sals_ros.segmentation.drmn.baselines.regularizers import Ewc, EwcState, Ilt
from sals_ros.segmentation.drmn.training.base_network import BaseNetwork
from sals_ros.segmentation.drmn.training.batches import Task
from sals_ros.segmentation.drmn.training.evaluation import evaluate_network
from sals_ros.segmentation.drmn.training.relevance_maps import (
    SharedBase,
    claim_weights,
    extract_base_and_owners,
    restrict_to_owned_weights,
)
from sals_ros.segmentation.drmn.training.schedule import Schedule
from sals_ros.segmentation.drmn.training.trainer import Method, Trainer

type Stage = list[Any]  # after one task, the network for each sensor learned so far


@dataclass
class Comparison:
    training_tasks: Sequence[Task]
    validation_tasks: Sequence[Task]
    base_network: BaseNetwork
    schedule: Schedule
    device: torch.device
    progress: Progress
    _first_task_cache: dict[str, Any] = field(default_factory=dict)  # methods differ only from the second task on
    _weight_masks: list[np.ndarray] = field(default_factory=list)  # of the current method, flattened, one per task

    def run_method(self, name: str) -> dict[str, Any]:
        """`miou[i][j]` is sensor j's score after task i. Methods with relevance maps also report weight usage."""
        self._weight_masks = []
        train_stages = {"single": self._train_single, "joint": self._train_joint, "default": self._train_default}.get(
            name, self._train_mapped if name in DISJOINT_LAYER_PREFIXES else self._train_dense
        )
        miou = [
            [
                evaluate_network(network, task, self.device).compute_miou()
                for network, task in zip(stage, self.validation_tasks, strict=False)
            ]
            for stage in train_stages(name)
        ]
        if not self._weight_masks:
            return {"miou": miou}
        return {"miou": miou} | compute_usage(self._weight_masks, [task.sensor.name for task in self.training_tasks])

    def _build_network(self, task_index: int) -> Any:
        torch.manual_seed(self.schedule.seed + 1000 * task_index)
        return self.base_network.build_network(len(self.training_tasks[0].sensor.classes))

    def _train(self, name: str, method: Method, *tasks: Task) -> Trainer:
        trainer = Trainer(method, tasks, self.schedule, self.device)
        description = f"{name}, seed {self.schedule.seed}: {', '.join(task.sensor.name for task in tasks)}"
        list(self.progress(trainer.run_steps(), description, self.schedule.epochs * trainer.steps_per_epoch))
        return trainer

    def _get_first_dense_trainer(self) -> Trainer:
        if "dense" not in self._first_task_cache:
            self._first_task_cache["dense"] = self._train(
                "single", Method(self._build_network(0)), self.training_tasks[0]
            )
        return self._first_task_cache["dense"]

    def _train_single(self, name: str) -> Iterator[Stage]:
        networks = [self._get_first_dense_trainer().method.network]
        yield networks
        for index, task in enumerate(self.training_tasks[1:], 1):
            networks.append(self._train(name, Method(self._build_network(index)), task).method.network)
            yield networks

    def _train_joint(self, name: str) -> Iterator[Stage]:
        trainer = self._train(name, Method(self._build_network(0)), *self.training_tasks)
        yield [trainer.method.network] * len(self.training_tasks)

    def _train_dense(self, name: str) -> Iterator[Stage]:
        trainer = self._get_first_dense_trainer()
        ewc_states = []
        yield [trainer.method.network]
        for index, task in enumerate(self.training_tasks[1:], 1):
            network = copy.deepcopy(trainer.method.network)
            if name == "ewc":
                ewc_states.append(EwcState.from_task(trainer, self.training_tasks[index - 1]))
            method = Ewc(network, ewc_states) if name == "ewc" else Ilt(network) if name == "ilt" else Method(network)
            trainer = self._train(name, method, task)
            yield [network] * (index + 1)

    def _train_mapped(self, name: str) -> Iterator[Stage]:
        if "mapped" not in self._first_task_cache:
            method = LearnedMaps(self._build_network(0), name, None)
            self._first_task_cache["mapped"] = self._train(name, method, self.training_tasks[0]).method
        methods: list[LearnedMaps] = [self._first_task_cache["mapped"]]
        for index, task in enumerate(self.training_tasks):
            if index:
                methods.append(LearnedMaps(self._build_network(index), name, methods[-1]))
                self._train(name, methods[-1], task)
            masks = methods[-1].get_weight_masks().values()
            self._weight_masks.append(np.concatenate([mask.numpy().ravel() for mask in masks]))
            yield [earlier.copy_network_with_weights(methods[-1]) for earlier in methods]

    def _train_default(self, name: str) -> Iterator[Stage]:
        base, owners = extract_base_and_owners(self._build_network(0))
        share_count = max(self.base_network.contents.shares, len(self.training_tasks))
        networks = []
        for index, task in enumerate(self.training_tasks):
            networks.append(self._build_network(index))
            owners = claim_weights(owners, index + 1, share_count)
            restrict_to_owned_weights(networks[-1], base, owners, index + 1)
            self._train(name, SharedBase(networks[-1], share_count), task)
            self._weight_masks.append(np.concatenate([owner.ravel() == index + 1 for owner in owners.values()]))
            yield networks


def summarize_seeds(runs: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Return the mean of the results of `run_method`, with each run's `miou` and, for several, the sample deviation."""
    summary = average_values(runs) | {"miou_by_seed": [run["miou"] for run in runs]}
    if len(runs) > 1:
        stages = zip(*summary["miou_by_seed"], strict=True)
        summary["miou_std"] = [np.std(stage, 0, ddof=1).tolist() for stage in stages]
    return summary


def average_values(values: Sequence[Any]) -> Any:
    """Return the element-wise mean of equally nested dictionaries and lists of numbers."""
    if isinstance(values[0], dict):
        return {key: average_values([value[key] for value in values]) for key in values[0]}
    if isinstance(values[0], list):
        return [average_values(column) for column in zip(*values, strict=True)]
    return float(np.mean(values))


def compute_usage(weight_masks: Sequence[np.ndarray], sensor_names: Sequence[str]) -> dict[str, Any]:
    """Return the paper's Table 4, in per cent of the mapped weights."""
    masks = dict(zip(sensor_names, weight_masks, strict=True))
    user_counts = np.sum(weight_masks, 0, dtype=np.uint8)
    return {
        "utilisation": {name: 100 * float(mask.mean()) for name, mask in masks.items()},
        "pairwise_overlap": {
            f"{first} & {second}": 100 * float((masks[first] & masks[second]).mean())
            for first, second in combinations(sensor_names, 2)
        },
        "overlap": 100 * float((user_counts > 1).mean()),
        "network_utilisation": 100 * float((user_counts > 0).mean()),
    }
