"""Loading SAM's weights from Meta's `.pth` files or from the hub's copies, whose layers have other names."""

from pathlib import Path

import torch
from safetensors.torch import load_file
from segment_anything import sam_model_registry
from segment_anything.modeling import Sam

from sals_ros.core.errors import SalsError
from sals_ros.runtime.checkpoints import load_weights, read_checkpoint, rename_weights
from sals_ros.runtime.weights import get_model_directory

CHECKPOINT_HINT = (
    "get a SAM ViT-B, L or H checkpoint from github.com/facebookresearch/segment-anything, or use facebook/sam-vit-base"
)
VARIANT_BY_WIDTH = {768: "vit_b", 1024: "vit_l", 1280: "vit_h"}
HUB_RENAME_RULES = (  # applied in order
    (r"^vision_encoder\.layers", "image_encoder.blocks"),
    (r"^vision_encoder", "image_encoder"),
    (r"patch_embed\.projection", "patch_embed.proj"),
    (r"mask_embed\.(conv|layer_norm)", r"mask_downscaling.\1"),
    (r"upscale_layer_norm", "output_upscaling.layer_norm1"),
    (r"upscale_conv", "output_upscaling.conv"),
    (r"(neck|scaling)\.conv1", r"\1.0"),
    (r"(neck|scaling)\.layer_norm1", r"\1.1"),
    (r"neck\.conv2", "neck.2"),
    (r"neck\.layer_norm2", "neck.3"),
    (r"scaling\.conv2", "scaling.3"),
    (r"scaling\.layer_norm2", "scaling.4"),
    (r"scaling\.conv3", "scaling.6"),
    (r"layer_norm", "norm"),
    (r"(_head|_mlps\.\d)\.layers\.0", r"\1.layers.1"),
    (r"\.proj_in\.", ".layers.0."),
    (r"\.proj_out\.", ".layers.2."),
    (r"\.point_embed\.", ".point_embeddings."),
    # The hub ties these two, and a file may hold either or both.
    (
        r"^(shared_image_embedding|prompt_encoder\.shared_embedding)\.positional_embedding",
        "prompt_encoder.pe_layer.positional_encoding_gaussian_matrix",
    ),
)


def load_sam(model: str) -> Sam:
    """`model` is a `.pth` file, a hub name, or a directory in the hub's layout."""
    path = Path(model).expanduser()
    if path.suffix in (".pth", ".pt") or path.is_file():
        weights = read_checkpoint(path, CHECKPOINT_HINT)
    else:
        path = get_model_directory(model) / "model.safetensors"
        weights = rename_weights(load_file(path), HUB_RENAME_RULES)
    position_embeddings = weights.get("image_encoder.pos_embed")
    variant = (
        VARIANT_BY_WIDTH.get(position_embeddings.shape[-1])
        if position_embeddings is not None and position_embeddings.ndim
        else None
    )
    if variant is None:
        raise SalsError(f"{path} does not hold SAM ViT-B, L or H; {CHECKPOINT_HINT}")
    with torch.device("meta"):  # ViT-H's 2.5 GB are not allocated twice
        sam = sam_model_registry[variant]()
    load_weights(sam, weights, f"{path} does not hold SAM {variant}", CHECKPOINT_HINT)
    return sam
