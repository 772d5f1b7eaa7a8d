"""The authors' DeAOT (PyPI's `deaotpy`, without its compiled extension), as the baseline for parity and speed."""

import contextlib
import importlib
import io
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch.nn import functional

from sals_ros.core.frame import get_shape
from sals_ros.tracking.trackers.deaot import compute_input_shape

CONFIG_MODULES = {"t": "deaott", "s": "deaots", "b": "deaotb", "l": "deaotl", "r50-l": "r50_deaotl"}
REGULARIZATION_OPTIONS = (
    "EMB_DROPOUT",
    "ID_DROPOUT",
    "LT_DROPOUT",
    "ST_DROPOUT",
    "DROPPATH",
    "DROPPATH_LST",
    "DROPPATH_SCALING",
)
IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
IMAGENET_STD = np.array([0.229, 0.224, 0.225], np.float32)


def build_stock_model(variant: str) -> Any:
    from aot.networks.models import build_vos_model

    config = importlib.import_module(f"aot.configs.models.{CONFIG_MODULES[variant]}").ModelConfig()
    # The full configuration creates directories as a side effect. The model reads only these training options from it.
    config.TRAIN_ENCODER_FREEZE_AT = 0
    for name in REGULARIZATION_OPTIONS:
        setattr(config, f"TRAIN_LSTT_{name}", 0)
    with contextlib.redirect_stdout(io.StringIO()):  # each layer prints advice to install the extension
        return build_vos_model(config.MODEL_VOS, config).eval()


def write_seeded_checkpoint(variant: str, path: Path) -> Path:
    """Write random weights in the authors' format. They preserve activation variance, so every layer has an effect."""
    weights = build_stock_model(variant).state_dict()
    generator = torch.Generator().manual_seed(0)
    for name, value in weights.items():
        if value.ndim > 1:
            value.normal_(0, value[0].numel() ** -0.5, generator=generator)
            if "linear_Q" in name:  # otherwise attention is nearly uniform for any keys
                value *= 1.5
        elif name.endswith(("weight", "running_var")):
            value.uniform_(0.7, 1.4, generator=generator)
        else:
            value.normal_(0, 0.1, generator=generator)
    torch.save({"state_dict": weights}, path)
    return path


class StockDeaot:
    """Calls the authors' engine as their demo does. Images are HxWx3 RGB; labels are HxW, with object ids from 1."""

    def __init__(self, checkpoint: Path, variant: str, device: str = "cpu") -> None:
        from aot.networks.engines import build_engine

        model = build_stock_model(variant)
        weights = torch.load(checkpoint, map_location="cpu", weights_only=True)
        model.load_state_dict(weights.get("state_dict", weights))
        config = model.cfg
        self._device = device
        self._engine = build_engine(
            config.MODEL_ENGINE, "eval", aot_model=model.to(device), long_term_mem_gap=config.TEST_LONG_TERM_MEM_GAP
        )

    @torch.inference_mode()
    def add_reference_frame(self, image: np.ndarray, labels: np.ndarray, object_count: int) -> None:
        network_input = self._preprocess_image(image)
        resized_labels = functional.interpolate(self._upload_labels(labels), network_input.shape[2:])
        self._engine.add_reference_frame(network_input, resized_labels, object_count)

    @torch.inference_mode()
    def predict_labels(self, image: np.ndarray) -> np.ndarray:
        self._engine.match_propogate_one_frame(self._preprocess_image(image))
        return self._engine.decode_current_logits(image.shape[:2])[0].max(0).indices.byte().cpu().numpy()

    @torch.inference_mode()
    def update_memory(self, labels: np.ndarray) -> None:
        self._engine.update_memory(self._upload_labels(labels))

    @property
    def logits(self) -> list[torch.Tensor]:
        """The last prediction's logits at stride 4, per group of ten objects. Channel 0 is the background."""
        return [group.pred_id_logits[0, : group.obj_nums[0] + 1] for group in self._engine.aot_engines]

    def _preprocess_image(self, image: np.ndarray) -> torch.Tensor:
        height, width = compute_input_shape(get_shape(image))
        resized = cv2.resize(image.astype(np.float32), (width, height), interpolation=cv2.INTER_CUBIC)
        normalized = (resized / 255 - IMAGENET_MEAN) / IMAGENET_STD
        return torch.from_numpy(normalized).permute(2, 0, 1)[None].contiguous().to(self._device)

    def _upload_labels(self, labels: np.ndarray) -> torch.Tensor:
        return torch.tensor(labels, dtype=torch.float32, device=self._device)[None, None]
