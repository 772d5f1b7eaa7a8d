"""DeAOT as a tracker. One pass tracks ten objects; more are split into groups that share the encoder."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sals_ros.core.frame import Shape, get_shape, resize_image
from sals_ros.core.mask import Mask
from sals_ros.models.deaot.checkpoint import VARIANTS, load_deaot
from sals_ros.runtime.backend import Backend
from sals_ros.tracking.interfaces import FlowEstimate
from sals_ros.tracking.trackers.deaot_memory import MemoryFrame, ObjectGroup

MAX_SIDE = 1040  # of the network's input, as in the authors' evaluation
MAX_LABEL_SIDE = 2048  # beyond this, labels are upscaled instead of logits, which take 40 times the memory
STRIDE = 16


class DeaotTracker:
    uses_flow = False

    def __init__(self, checkpoint: Path, variant: str, backend: Backend) -> None:
        """`variant` is "t", "s", "b", "l" or "r50-l"."""
        self.model = load_deaot(checkpoint, variant)
        for part in (self.model.encoder, self.model.decoder):
            part.to(memory_format=torch.channels_last)
        self._engine = backend.load_module(self.model)
        self._long_term_interval = VARIANTS[variant].long_term_interval
        self.groups: list[ObjectGroup] = []
        self._input_shape: Shape = (0, 0)  # fixed while any object is tracked, because memories must align
        self._last_input = np.empty(0, np.uint8)
        self._features: Sequence[Tensor] = ()

    def add(self, track_id: int, image: np.ndarray, mask: Mask) -> None:
        if not self.groups:
            self._input_shape = compute_input_shape(get_shape(image))
        self._engine.run(self._prompt_group, track_id, self._encode_image(image), mask.to_array().view(np.uint8))

    def drop(self, track_id: int) -> None:
        if group := self._find_group(track_id):
            self._engine.run(group.drop, track_id)
            if not group.identities:
                self.groups.remove(group)

    def track(self, image: np.ndarray, estimates: Mapping[int, FlowEstimate]) -> dict[int, Mask | None]:
        if not self.groups:
            return {}
        label_images = self._engine.run(self._propagate_groups, self._encode_image(image), get_shape(image))
        return {
            track_id: Mask.from_array(labels == identity)
            for group, labels in zip(self.groups, map(self._engine.download, label_images), strict=True)
            for track_id, identity in group.identities.items()
        }

    def _find_group(self, track_id: int) -> ObjectGroup | None:
        return next((group for group in self.groups if track_id in group.identities), None)

    def _encode_image(self, image: np.ndarray) -> Tensor:
        """Return the hxwx256 embedding: the same tensor for the same image, so that prompts on it share a memory."""
        network_input = resize_image(image, self._input_shape[1], self._input_shape[0])
        if not np.array_equal(network_input, self._last_input):
            embedding, *skips = self._engine.run(self.model.encoder, network_input)
            self._last_input = network_input
            self._features = (embedding[0].permute(1, 2, 0), *skips)
        return self._features[0]

    def _prompt_group(self, track_id: int, tokens: Tensor, mask: Tensor) -> None:
        group = self._find_group(track_id) or next((group for group in self.groups if not group.is_full), None)
        if group is None:
            background = mask.new_zeros(self._input_shape)
            group = ObjectGroup(self.model, self._long_term_interval, MemoryFrame(tokens, background))
            self.groups.append(group)
        frame = group.previous
        if frame.tokens is not tokens:
            # Segment the group's other objects in this frame, or its memory would label them as background.
            logits = self.model.decoder(group.propagate(tokens)[0], *self._features[1:])
            frame = MemoryFrame(tokens, merge_logits([group], [logits], self._input_shape)[0])
        group.prompt(track_id, frame, resize_labels(mask, self._input_shape).bool())

    def _propagate_groups(self, tokens: Tensor, shape: Shape) -> list[Tensor]:
        """Advance every group by one frame, and return its identities as an image of `shape`."""
        outputs = [group.propagate(tokens) for group in self.groups]
        logits = [self.model.decoder(output, *self._features[1:]) for output, _ in outputs]
        label_images = merge_logits(self.groups, logits, limit_shape(shape, MAX_LABEL_SIDE))
        for group, (_, activations), labels in zip(self.groups, outputs, label_images, strict=True):
            labels = resize_labels(labels, self._input_shape)
            group.advance(MemoryFrame(tokens, labels, self.model.encode_memory(activations, labels)))
        return [resize_labels(labels, shape) for labels in label_images]


def limit_shape(shape: Shape, side: int) -> Shape:
    scale = min(1, side / max(shape))
    return max(1, int(shape[0] * scale)), max(1, int(shape[1] * scale))


def compute_input_shape(shape: Shape) -> Shape:
    """Each side is a multiple of 16, plus 1, so that the corners of all the feature maps coincide."""
    height, width = (max(1, round((side - 1) / STRIDE)) * STRIDE + 1 for side in limit_shape(shape, MAX_SIDE))
    return height, width


def resize_labels(labels: Tensor, shape: Shape) -> Tensor:
    return labels if labels.shape == shape else functional.interpolate(labels[None, None], shape)[0, 0]


def merge_logits(groups: Sequence[ObjectGroup], logits: Sequence[Tensor], shape: Shape) -> list[Tensor]:
    """Return each group's HxW identities from its 11xhxw logits. A pixel belongs to at most one object.

    Its background probability is the product over the groups, and competes with the most probable object.
    """
    device = logits[0].device
    background = torch.ones(shape, device=device)
    best = torch.zeros(shape, device=device)
    winner = torch.zeros(shape, dtype=torch.int32, device=device)
    candidates = []
    for index, (group, scores) in enumerate(zip(groups, logits, strict=True)):
        identities = torch.tensor([0, *group.identities.values()], device=device)
        probabilities = functional.interpolate(
            scores[identities][None].float(), shape, mode="bilinear", align_corners=True
        )
        probabilities = probabilities[0].softmax(0)
        probability, best_index = probabilities[1:].max(0)
        candidates.append(identities[1:].to(torch.uint8)[best_index])
        winner.masked_fill_(probability > best, index)
        background = background * probabilities[0]
        best = torch.maximum(best, probability)
    winner.masked_fill_(background >= best, -1)
    return [identities * (winner == index) for index, identities in enumerate(candidates)]
