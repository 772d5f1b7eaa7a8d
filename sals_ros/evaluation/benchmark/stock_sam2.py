"""The baseline: Transformers' streaming SAM 2.1 at its published size, in bfloat16 on a GPU."""

import time
from collections.abc import Iterator
from itertools import islice

import numpy as np
import torch
from torch.nn import functional
from transformers import Sam2VideoInferenceSession, Sam2VideoModel
from transformers.image_utils import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD

from sals_ros.core.mask import Mask
from sals_ros.evaluation.benchmark.clips import Clip
from sals_ros.runtime.weights import get_model_directory, load_pretrained

WARM_UP_FRAME_COUNT = 7  # fills the memory bank, after which the frame time is constant


class StockSam2:
    def __init__(self, model: str, device: str) -> None:
        dtype = torch.float32 if device == "cpu" else torch.bfloat16
        self._model = load_pretrained(Sam2VideoModel, get_model_directory(model)).to(device, dtype)
        self._mean, self._std = torch.tensor([IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD], device=device) * 255
        self._device = device

    def predict_masks(self, clip: Clip) -> Iterator[np.ndarray]:
        """Yield each frame's masks, one for each of `clip.object_ids`. Resizing is done on the device."""
        height, width = clip.labels[0].shape
        devices = dict.fromkeys(("inference_device", "inference_state_device", "video_storage_device"), self._device)
        session = Sam2VideoInferenceSession(video_height=height, video_width=width, dtype=self._model.dtype, **devices)
        session.obj_with_new_inputs = clip.object_ids
        for object_id in clip.object_ids:
            mask = self._resize_input(torch.tensor(clip.labels[0] == object_id)[None].float()) >= 0.5
            session.add_mask_inputs(session.obj_id_to_idx(object_id), 0, mask[None].float())
        for image in clip.images:
            pixels = (torch.tensor(image, device=self._device) - self._mean) / self._std
            frame = self._resize_input(pixels.permute(2, 0, 1)).to(self._model.dtype)
            logits = self._model(inference_session=session, frame=frame).pred_masks
            yield (functional.interpolate(logits, (height, width), mode="bilinear")[:, 0] > 0).cpu().numpy()

    def measure_frame_seconds(self, clip: Clip) -> float:
        """Time the frames after the warm-up: four on a CPU, where each takes seconds."""
        masks = self.predict_masks(clip)
        warm_up_count = min(WARM_UP_FRAME_COUNT, len(clip.images) - 1)
        list(islice(masks, warm_up_count))
        start_time = time.perf_counter()
        frame_count = len(list(islice(masks, 4 if self._device == "cpu" else None)))
        return (time.perf_counter() - start_time) / frame_count

    def compute_mean_jaccard(self, clip: Clip) -> float:
        """Return mean J without the prompted frame."""
        scores = [
            clip.compute_iou(Mask.from_array(pixels), frame_index, object_id)
            for frame_index, masks in islice(enumerate(self.predict_masks(clip)), 1, None)
            for pixels, object_id in zip(masks, clip.object_ids, strict=True)
        ]
        return float(np.mean(scores))

    def _resize_input(self, channels: torch.Tensor) -> torch.Tensor:
        return functional.interpolate(channels[None], self._model.image_size, mode="bilinear", antialias=True)[0]
