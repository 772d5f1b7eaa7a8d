"""The frozen image backbone as torch modules."""

import copy
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import AutoModel

from sals_ros.core.errors import SalsError
from sals_ros.core.frame import Shape
from sals_ros.runtime.weights import get_model_directory, load_pretrained


@lru_cache(maxsize=1)
def load_shared_model(directory: Path, device: str) -> Any:
    """Return the model whose parameters all encoders on `device` share."""
    return load_pretrained(AutoModel, directory).to(device)


class TokenEncoder(nn.Module):
    """The base of the encoders. Their input is BxHxWx3 uint8 RGB images of a fixed `shape`."""

    def __init__(self, source_model: Any, shape: Shape) -> None:
        super().__init__()
        self.model = copy.deepcopy(source_model, {id(parameter): parameter for parameter in source_model.parameters()})
        self.mean = nn.Buffer(255 * torch.tensor([0.485, 0.456, 0.406], device=source_model.device))
        self.std = nn.Buffer(255 * torch.tensor([0.229, 0.224, 0.225], device=source_model.device))
        if hasattr(self.model, "embeddings"):
            # The input size is fixed, so DINOv2's position embeddings are interpolated once.
            config = self.model.config
            embeddings = self.model.embeddings
            self.grid_shape = (shape[0] // config.patch_size, shape[1] // config.patch_size)
            tokens = torch.empty(1, self.grid_shape[0] * self.grid_shape[1] + 1, config.hidden_size)
            self.position_embeddings = nn.Buffer(embeddings.interpolate_pos_encoding(tokens, *shape).detach())
            embeddings.interpolate_pos_encoding = lambda *_: self.position_embeddings

    def normalize_images(self, images: Tensor) -> Tensor:
        return ((images.float() - self.mean) / self.std).permute(0, 3, 1, 2)

    def to_patch_grid(self, hidden_state: Tensor) -> Tensor:
        """Return the BxhxwxD patch tokens of a ResNet's feature map or of a transformer's token sequence."""
        if hidden_state.ndim == 4:
            return hidden_state.permute(0, 2, 3, 1)
        first_patch_index = 1 + getattr(self.model.config, "num_register_tokens", 0)
        return hidden_state[:, first_patch_index:].unflatten(1, self.grid_shape)


class PatchEncoder(TokenEncoder):
    """Omits the last layer or stage: the one before it separates surfaces at least as well."""

    def __init__(self, source_model: Any, shape: Shape) -> None:
        super().__init__(source_model, shape)
        encoder = self.model.encoder
        del (encoder.layer if hasattr(encoder, "layer") else encoder.stages)[-1]

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        """Return the BxhxwxD patch tokens, with unit length."""
        hidden_state = self.model(self.normalize_images(images)).last_hidden_state
        return (F.normalize(self.to_patch_grid(hidden_state).float(), dim=3),)


def build_backbone(encoder_class: type[TokenEncoder], model: str, shape: Shape, device: str) -> TokenEncoder:
    """Build the encoder for `model` on `device`, and check that it processes an image of `shape`."""
    directory = get_model_directory(model)
    try:
        module = encoder_class(load_shared_model(directory, device), shape)
        with torch.no_grad():
            module(torch.zeros(1, *shape, 3, dtype=torch.uint8, device=device))
    except Exception as error:  # each architecture fails with its own exception type
        cause = " ".join(str(error).split())[:150]
        raise SalsError(
            f"backbone '{model}' is not supported ({cause}); use a DINOv2, with or without registers, or a ResNet"
        ) from error
    return module
