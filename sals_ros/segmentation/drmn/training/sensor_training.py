"""Training of a new sensor's weights and their addition to the model file."""

import hashlib
import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from sals_ros.core.frame import format_size
from sals_ros.core.progress import Progress, no_progress
from sals_ros.runtime.backend import Backend
from sals_ros.segmentation.drmn.model_file import Contents, Tensors, compute_digest, merge_weights, write_model
from sals_ros.segmentation.drmn.sensor import Sensor
from sals_ros.segmentation.drmn.training.base_network import BaseNetwork
from sals_ros.segmentation.drmn.training.batches import Task
from sals_ros.segmentation.drmn.training.checkpoint import Checkpoint
from sals_ros.segmentation.drmn.training.dataset import SensorDataset
from sals_ros.segmentation.drmn.training.distributed import check_ranks_agree, join_process_group
from sals_ros.segmentation.drmn.training.evaluation import evaluate_network
from sals_ros.segmentation.drmn.training.relevance_maps import (
    SharedBase,
    claim_weights,
    extract_base_and_owners,
    extract_sensor_tensors,
    restrict_to_owned_weights,
)
from sals_ros.segmentation.drmn.training.schedule import Schedule
from sals_ros.segmentation.drmn.training.sensor_addition import SensorAddition, is_main_process
from sals_ros.segmentation.drmn.training.trainer import Trainer

log = logging.getLogger(__name__)
SUPPRESSED_LOGIT = -100.0  # of a class without training pixels


def learn_sensor(
    addition: SensorAddition,
    dataset: SensorDataset,
    class_names: Sequence[str],
    ignore_id: int | None,
    schedule: Schedule,
    backend: Backend,
    progress: Progress = no_progress,
    has_unknown: bool = True,
) -> Sensor:
    """Train the sensor, resuming from its checkpoint if there is one. The model file is written only at the end."""
    sensor = dataset.build_sensor(addition.name, class_names, ignore_id)
    sensor = sensor.model_copy(update={"unknown_threshold": 0.0 if has_unknown else None})
    sensor_number = len(addition.contents.sensors) + 1
    pretrained = load_base_network(addition)
    torch.manual_seed(schedule.seed)
    network = pretrained.build_network(sensor.output_count)
    base, owners = extract_base_and_owners(network)
    owners = addition.model.read_tensors("owner") if addition.model else owners
    owners = claim_weights(owners, sensor_number, addition.contents.shares)
    restrict_to_owned_weights(network, base, owners, sensor_number)

    training_task, validation_task = (Task(sensor, dataset, indices) for indices in dataset.split_indices())
    has_validation_split = len(training_task.indices) < len(dataset)
    checkpoint = Checkpoint(
        addition.path.with_name(f"{addition.path.name}.{sensor.name}.resume"),
        compute_job_digest(pretrained.contents, base, training_task, schedule),
    )
    with join_process_group(backend.device) as device:
        if is_main_process():
            description = f"'{sensor.name}' ({sensor.kind}, {sensor.coding})"
            size = format_size(sensor.shape)
            log.info("Learning %s from %d images at %s on %s", description, len(training_task.indices), size, device)
        else:
            progress = no_progress
        backend = Backend(str(device), backend.precision)
        training_task = pretrained.prepare_task(training_task, backend, schedule.epochs, progress)
        trainer = Trainer(SharedBase(network, addition.contents.shares), [training_task], schedule, device)
        first_epoch = checkpoint.restore(trainer)
        check_ranks_agree(checkpoint.job_digest, first_epoch, device)
        steps = trainer.run_steps(first_epoch)
        if not is_main_process():
            list(steps)
            return sensor
        validation_task = (
            pretrained.prepare_task(validation_task, backend, 1, progress) if has_validation_split else training_task
        )
        metric_name = "validation mIoU" if has_validation_split else "training mIoU (too few images for validation)"
        losses = []
        for step in progress(steps, "Training", (schedule.epochs - first_epoch) * trainer.steps_per_epoch):
            losses.append(step.loss)
            if step.ends_epoch:
                checkpoint.save(trainer, step.epoch + 1)
                epoch_miou = evaluate_network(network, validation_task, device).compute_miou()
                metrics = f"loss {np.mean(losses):.3f}, {metric_name} {epoch_miou:.1f}%"
                log.info("Epoch %d of %d: %s", step.epoch + 1, schedule.epochs, metrics)
                losses.clear()
        suppress_classes(network, np.flatnonzero(dataset.pixel_counts[: len(class_names)] == 0))
        calibrator = evaluate_network(network, validation_task, device)

    sensor_tensors = extract_sensor_tensors(network)
    threshold = calibrator.select_threshold() if has_unknown else None
    results = {
        "digest": compute_digest(merge_weights(base, owners, sensor_tensors, sensor_number)),
        "miou": calibrator.compute_miou(threshold or 0.0) if has_validation_split else None,
        "unknown_threshold": threshold,
        "class_reliabilities": calibrator.estimate_reliabilities(),
    }
    sensor = sensor.model_copy(update=results)
    start = {name: array for name, array in pretrained.encoder_state.items() if name not in base}
    groups = {"trunk": pretrained.trunk, "base": base, "start": start, "owner": owners}
    append_sensor(addition, pretrained.contents, sensor, groups | {str(sensor_number): sensor_tensors})
    checkpoint.path.unlink(missing_ok=True)
    return sensor


def load_base_network(addition: SensorAddition) -> BaseNetwork:
    """Only a new file needs the published weights."""
    if addition.model:
        return BaseNetwork.from_model(addition.model)
    return BaseNetwork.from_pretrained(addition.contents, addition.encoder_weights)


def compute_job_digest(contents: Contents, base: Tensors, task: Task, schedule: Schedule) -> str:
    """Hash everything that a checkpoint must match to be resumed."""
    parts = (
        repr(contents),
        compute_digest(base),
        task.dataset.digest,
        repr(task.sensor),
        schedule.format_signature(),
    )
    return hashlib.sha256(" ".join(parts).encode()).hexdigest()


@torch.no_grad()
def suppress_classes(network: Any, class_ids: np.ndarray) -> None:
    """Prevent the prediction of classes without training pixels, such as `ignore_id`."""
    output_layer = network.segmentation_head[0]
    output_layer.weight[class_ids] = 0
    output_layer.bias[class_ids] = SUPPRESSED_LOGIT


def append_sensor(addition: SensorAddition, contents: Contents, sensor: Sensor, groups: dict[str, Tensors]) -> None:
    """Replace the model file by one that also has `sensor` and the tensor `groups`, which are keyed by prefix."""
    tensors = addition.model.read_tensors() if addition.model else {}
    for prefix, group in groups.items():
        tensors |= {f"{prefix}/{name}": array for name, array in group.items()}
    contents = contents.model_copy(update={"sensors": [*contents.sensors, sensor]})
    write_model(addition.path, contents, tensors)
