"""Data-parallel training under torchrun."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import distributed

from sals_ros.core.errors import SalsError


@contextmanager
def join_process_group(device: str) -> Iterator[torch.device]:
    """Yield this process's device. The process group is initialised only under torchrun."""
    if not distributed.is_torchelastic_launched():
        yield torch.device(device)
        return
    if device != "cpu":
        device = f"cuda:{os.environ['LOCAL_RANK']}"
        torch.cuda.set_device(device)
    distributed.init_process_group("gloo" if device == "cpu" else "nccl")
    try:
        yield torch.device(device)
    finally:
        distributed.destroy_process_group()


def check_ranks_agree(job_digest: str, first_epoch: int, device: torch.device) -> None:
    """Raise SalsError unless all processes have the same `job_digest` and `first_epoch`."""
    if not distributed.is_initialized():
        return
    local_state = torch.tensor([int(job_digest[:12], 16), first_epoch], device=device)
    all_states = [local_state.clone() for _ in range(distributed.get_world_size())]
    distributed.all_gather(all_states, local_state)
    if not all(torch.equal(local_state, state) for state in all_states):
        raise SalsError("the hosts have different examples, options or model files; put them on a shared file system")
