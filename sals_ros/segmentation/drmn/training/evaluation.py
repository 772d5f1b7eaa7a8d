"""Scoring of a network under training, at its input size."""

import torch

from sals_ros.segmentation.drmn.network import decode_logits, upsample_scores
from sals_ros.segmentation.drmn.training.batches import Task
from sals_ros.segmentation.drmn.training.calibration import ThresholdCalibrator
from sals_ros.segmentation.drmn.training.trainer import enable_autocast

VALIDATION_BATCH_SIZE = 8


@torch.no_grad()
def evaluate_network(network: torch.nn.Module, task: Task, device: torch.device) -> ThresholdCalibrator:
    """Return the counts of `task`, from which the mIoU at any threshold follows."""
    class_count = len(task.sensor.classes)
    calibrator = ThresholdCalibrator(class_count)
    network.eval()
    for inputs, labels in task.iterate_batches(VALIDATION_BATCH_SIZE, device):
        with enable_autocast(device):
            logits = network(*inputs).float()
        class_logits, probabilities = decode_logits(logits, class_count)
        prediction = upsample_scores(class_logits, labels.shape[1:]).max(1).indices
        confidence = upsample_scores(probabilities.amax(1, keepdim=True), labels.shape[1:])[:, 0]
        calibrator.add(*(tensor.cpu().numpy() for tensor in (labels, prediction, confidence)))
    return calibrator
