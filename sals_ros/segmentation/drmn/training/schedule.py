"""Training hyperparameters."""

import math
from dataclasses import dataclass
from typing import Literal

RESNET_EPOCHS = 20
RESNET_BATCH_SIZE = 8
RESNET_LEARNING_RATE = 2e-3
DINOV2_EXAMPLE_COUNT = 2400  # that the default number of epochs shows, within the next two limits
DINOV2_MIN_EPOCHS = 10
DINOV2_MAX_EPOCHS = 40
DINOV2_BATCH_SIZE = 4
DINOV2_LEARNING_RATE = 4e-3
DEFAULT_INPUT_SIZE = 320
OptimizerName = Literal["adamw", "sgd"]


@dataclass(frozen=True)
class Schedule:
    epochs: int = RESNET_EPOCHS
    batch_size: int = RESNET_BATCH_SIZE  # per process
    learning_rate: float = RESNET_LEARNING_RATE  # at its peak
    optimizer: OptimizerName = (
        "adamw"  # "adamw" has a warm-up and a cosine decay; the paper's "sgd" has a constant rate
    )
    seed: int = 0

    def format_signature(self) -> str:
        """Return the text that enters a checkpoint's job digest. Changing it invalidates stored checkpoints."""
        return (
            f"Schedule(epochs={self.epochs}, batch={self.batch_size}, rate={self.learning_rate}, "
            f"optimiser={self.optimizer!r}, seed={self.seed})"
        )


def build_schedule(
    is_dinov2: bool,
    image_count: int,
    epochs: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    optimizer: OptimizerName = "adamw",
    seed: int = 0,
) -> Schedule:
    """Replace each None by the encoder's default for a dataset of `image_count` images."""
    defaults = Schedule()
    if is_dinov2:
        epoch_count = min(max(math.ceil(DINOV2_EXAMPLE_COUNT / image_count), DINOV2_MIN_EPOCHS), DINOV2_MAX_EPOCHS)
        defaults = Schedule(epoch_count, DINOV2_BATCH_SIZE, DINOV2_LEARNING_RATE)
    learning_rate = defaults.learning_rate if learning_rate is None else learning_rate
    return Schedule(epochs or defaults.epochs, batch_size or defaults.batch_size, learning_rate, optimizer, seed)
