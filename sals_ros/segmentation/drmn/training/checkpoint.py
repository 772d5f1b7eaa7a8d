"""The state of an unfinished training run, stored beside the model file so that the same command resumes it."""

import logging
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from sals_ros.core.files import write_atomically
from sals_ros.segmentation.drmn.training.trainer import Trainer

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    job_digest: str  # identifies the dataset, schedule and model that the state belongs to

    def save(self, trainer: Trainer, completed_epochs: int) -> None:
        tensors = {f"method/{name}": tensor for name, tensor in trainer.method.state_dict().items()}
        for parameter_index, state in trainer.optimizer.state_dict()["state"].items():
            tensors |= {f"{parameter_index}/{name}": tensor for name, tensor in state.items()}
        tensors = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
        write_atomically(self.path, save(tensors, {"job": self.job_digest, "epochs": str(completed_epochs)}))

    def restore(self, trainer: Trainer) -> int:
        """Load a matching checkpoint into `trainer` and return its number of completed epochs; 0 if there is none."""
        if not self.path.exists():
            return 0
        try:
            metadata = safe_open(self.path, "pt").metadata() or {}
        except SafetensorError:
            metadata = {}
        if metadata.get("job") != self.job_digest:
            log.warning("Restarting from epoch 1: %s belongs to other examples or options", self.path)
            return 0
        groups: dict[str, dict[str, torch.Tensor]] = {}
        for key, tensor in load_file(self.path).items():
            group, _, name = key.partition("/")
            groups.setdefault(group, {})[name] = tensor.clone()
        trainer.method.load_state_dict(groups.pop("method"))
        optimizer_states = {int(parameter_index): state for parameter_index, state in groups.items()}
        trainer.optimizer.load_state_dict(trainer.optimizer.state_dict() | {"state": optimizer_states})
        log.info("Resuming after epoch %s", metadata["epochs"])
        return int(metadata["epochs"])
