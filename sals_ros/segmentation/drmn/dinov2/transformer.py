"""DINOv2-S, split into a frozen trunk and the blocks that sensors train.

The parameter names are part of the model file format, so they must not follow those of Transformers.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from sals_ros.core.frame import Shape
from sals_ros.runtime.checkpoints import Weights, rename_weights
from sals_ros.segmentation.drmn.sensor import ENCODER_STRIDE_PX

WIDTH = 384
HEAD_COUNT = 6
BLOCK_COUNT = 12
NORM_EPSILON = 1e-6
POSITION_GRID_SIDE = 37
DECODED_BLOCKS = (4, 8, 12)  # numbered from 1; the decoder reads their outputs
CHECKPOINT_RENAMES = (
    (r"^encoder\.layer\.", "blocks."),
    (r"attention\.output\.dense", "projection"),
    (r"attention\.attention\.|mlp\.", ""),
    (r"^embeddings\.patch_embeddings\.projection", "patch_embedding"),
    (r"^embeddings\.", ""),
)


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(WIDTH, NORM_EPSILON)
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH)
        self.projection = nn.Linear(WIDTH, WIDTH)
        self.norm2 = nn.LayerNorm(WIDTH, NORM_EPSILON)
        self.fc1 = nn.Linear(WIDTH, 4 * WIDTH)
        self.fc2 = nn.Linear(4 * WIDTH, WIDTH)
        self.attention_scale = nn.Parameter(torch.ones(WIDTH))
        self.mlp_scale = nn.Parameter(torch.ones(WIDTH))

    def forward(self, tokens: Tensor) -> Tensor:
        query, key, value = self.qkv(self.norm1(tokens)).unflatten(2, (3, HEAD_COUNT, -1)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        tokens = tokens + self.attention_scale * self.projection(attended)
        return tokens + self.mlp_scale * self.fc2(functional.gelu(self.fc1(self.norm2(tokens))))


class Trunk(nn.Module):
    """The embeddings and the first `block_count` blocks."""

    def __init__(self, block_count: int) -> None:
        super().__init__()
        self.patch_embedding = nn.Conv2d(3, WIDTH, ENCODER_STRIDE_PX, ENCODER_STRIDE_PX)
        self.cls_token = nn.Parameter(torch.zeros(1, 1, WIDTH))
        self.position_embeddings = nn.Parameter(torch.zeros(1, 1 + POSITION_GRID_SIDE**2, WIDTH))
        self.blocks = nn.ModuleList(Block() for _ in range(block_count))

    def set_input_shape(self, shape: Shape) -> None:
        """Interpolate the pretrained position embeddings for images of `shape`. Call it once."""
        grid = self.position_embeddings[:, 1:].unflatten(1, (POSITION_GRID_SIDE, -1)).permute(0, 3, 1, 2)
        grid = functional.interpolate(grid, [side // ENCODER_STRIDE_PX for side in shape], mode="bicubic")
        embeddings = torch.cat([self.position_embeddings[:, :1], grid.flatten(2).transpose(1, 2)], 1)
        self.position_embeddings = nn.Parameter(embeddings, requires_grad=False)

    def forward(self, images: Tensor) -> tuple[Tensor]:
        """Map NxHxWx3 encoded images to N x layers x tokens x `WIDTH`, with the class token first.

        The layers are the outputs of the `DECODED_BLOCKS` before the last block, and then that of the last block.
        """
        patches = self.patch_embedding(images.permute(0, 3, 1, 2)).flatten(2).transpose(1, 2)
        tokens = torch.cat([self.cls_token.expand(len(images), -1, -1), patches], 1) + self.position_embeddings
        layers = []
        for block_number, block in enumerate(self.blocks):
            if block_number in DECODED_BLOCKS:
                layers.append(tokens)
            tokens = block(tokens)
        return (torch.stack([*layers, tokens], 1),)


def convert_checkpoint(checkpoint: Weights) -> Weights:
    """Return the weights of a `Trunk` of all blocks from a checkpoint in Transformers' format."""
    rules = (
        *CHECKPOINT_RENAMES,
        (r"layer_scale1\.lambda1", "attention_scale"),
        (r"layer_scale2\.lambda1", "mlp_scale"),
    )
    weights = rename_weights(checkpoint, rules)
    for name in [name for name in weights if ".query." in name]:
        parts = [weights.pop(name.replace("query", part)) for part in ("query", "key", "value")]
        weights[name.replace("query", "qkv")] = torch.cat(parts)
    if (kernel := weights.get("patch_embedding.weight")) is not None:
        # Equivalent to resizing each patch from the encoder stride to the pretrained 14 pixels.
        identity = torch.eye(ENCODER_STRIDE_PX)[None]
        resampling = functional.interpolate(identity, kernel.shape[-1], mode="linear")[0]
        weights["patch_embedding.weight"] = (resampling @ kernel.float() @ resampling.T).contiguous()
    return {name: tensor for name, tensor in weights.items() if not name.startswith(("mask_token", "layernorm."))}
