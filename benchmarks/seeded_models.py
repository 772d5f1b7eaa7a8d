"""The default architectures with seeded weights, for timing and parity checks on a host without the real ones."""

from pathlib import Path

import torch
from safetensors.torch import save_file
from segment_anything import sam_model_registry
from torchvision.models import resnet18
from transformers import Dinov2Config, Dinov2Model, Sam2VideoConfig, Sam2VideoModel

FOREGROUND_LOGIT = 5.0


def write_seeded_sam2(directory: Path) -> str:
    """SAM 2.1 tiny, biased to report that its object is present."""
    torch.manual_seed(0)
    model = Sam2VideoModel(Sam2VideoConfig())
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.ndim > 1:  # the default initialization shrinks the logits to rounding error
                parameter.normal_(0, parameter[0].numel() ** -0.5)
        model.mask_decoder.pred_obj_score_head.proj_out.bias.fill_(FOREGROUND_LOGIT)
    model.save_pretrained(directory)
    return str(directory)


def write_seeded_dinov2(directory: Path) -> str:
    """DINOv2 small."""
    torch.manual_seed(0)
    Dinov2Model(Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518)).save_pretrained(directory)
    return str(directory)


def write_seeded_sam(path: Path) -> str:
    """SAM ViT-B, as a `.pth` file."""
    torch.manual_seed(0)
    torch.save(sam_model_registry["vit_b"]().state_dict(), path)
    return str(path)


def write_seeded_resnet18(directory: Path) -> str:
    torch.manual_seed(0)
    directory.mkdir()
    save_file(resnet18().state_dict(), directory / "model.safetensors")
    return str(directory)
