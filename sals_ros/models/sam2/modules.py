"""SAM 2.1 as four stateless, batched networks of fixed input size, built from Transformers' layers.

Transformers' own streaming session keeps every frame. Here the caller owns the memory and passes it in.
In the shapes, B is the batch size, S the input size and N = (S / 16) ** 2. `fine`, `middle` and `coarse` are the
outputs of `ImageEncoder`.
"""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import Sam2VideoModel
from transformers.models.sam2_video.modeling_sam2_video import get_1d_sine_pe

from sals_ros.runtime.weights import load_pretrained


def load_sam2(directory: Path, size: int) -> Sam2VideoModel:
    """Load the published weights, for inputs of size x size pixels."""
    return load_pretrained(Sam2VideoModel, directory, lambda config: set_input_size(config, size))


def set_input_size(config: Any, size: int) -> None:
    grid_size = size // 16
    config.image_size = config.prompt_encoder_config.image_size = size
    config.memory_attention_rope_feat_sizes = [grid_size, grid_size]
    config.vision_config.backbone_feature_sizes = [[grid_size * 4] * 2, [grid_size * 2] * 2, [grid_size] * 2]
    window_sizes = config.vision_config.backbone_config.window_size_per_stage
    if grid_size < 2 * window_sizes[2]:
        # Padding a small grid to four attention windows would triple the cost. One window covers it.
        config.vision_config.backbone_config.window_size_per_stage = [*window_sizes[:2], grid_size, grid_size // 2]


class WindowAttention(nn.Module):
    """Hiera's attention. Transformers' layer also computes attention weights that it discards."""

    def __init__(self, attention: Any) -> None:
        super().__init__()
        self.qkv = attention.qkv
        self.proj = attention.proj
        self.num_attention_heads = attention.num_attention_heads
        self.query_stride = attention.query_stride

    def forward(self, hidden_states: Tensor) -> Tensor:
        """BxHxWxC -> BxHxWxC', or half the height and width in the first block of a stage."""
        grids = list(self.qkv(hidden_states).chunk(3, -1))
        if self.query_stride:
            grids[0] = F.max_pool2d(grids[0].permute(0, 3, 1, 2), 2).permute(0, 2, 3, 1)
        query, key, value = (
            grid.flatten(1, 2).unflatten(2, (self.num_attention_heads, -1)).transpose(1, 2) for grid in grids
        )
        return self.proj(F.scaled_dot_product_attention(query, key, value).transpose(1, 2).reshape(grids[0].shape))


class ImageEncoder(nn.Module):
    """The Hiera encoder, with the tokens of its fine stages in Z order within cells of 32x32 pixels.

    Every attention window and every pooled group is then a contiguous run of tokens, so no layer reorders them.
    """

    def __init__(self, model: Sam2VideoModel) -> None:
        super().__init__()
        trunk = model.vision_encoder.backbone
        neck = model.vision_encoder.neck.convs
        decoder = model.mask_decoder
        self.patch_embed = trunk.patch_embed.projection
        self.blocks = trunk.blocks
        for block in self.blocks:
            block.attn = WindowAttention(block.attn)
        self.stage_ends = trunk.stage_ends
        self.cells_per_side = model.image_size // 32
        # The Z-order index of each grid position, at strides 16, 8 and 4.
        self.coarse_order = nn.Buffer(build_z_order(self.cells_per_side, 1))
        self.middle_order = nn.Buffer(build_z_order(self.cells_per_side, 2))
        self.fine_order = nn.Buffer(build_z_order(self.cells_per_side, 3))
        self.inverse_fine_order = nn.Buffer(self.fine_order.flatten().argsort())
        position_embeddings = trunk._get_pos_embed((self.cells_per_side * 8,) * 2).detach()
        self.position_embeddings = nn.Buffer(self.to_z_order(position_embeddings))
        self.mean = nn.Buffer(255 * torch.tensor([0.485, 0.456, 0.406]))
        self.std = nn.Buffer(255 * torch.tensor([0.229, 0.224, 0.225]))
        self.neck = nn.ModuleList(
            [
                fuse_convolutions(neck[3], decoder.conv_s0),
                fuse_convolutions(neck[2], decoder.conv_s1),
                fuse_convolutions(neck[1]),
                fuse_convolutions(neck[0]),
            ]
        )
        self.qkv = nn.ModuleList(
            nn.ModuleList(select_outputs(block.attn.qkv, rows) for rows in torch.arange(3 * block.dim_out).chunk(3))
            for block in self.blocks[: self.stage_ends[1] + 2]
        )

    def to_z_order(self, grid: Tensor) -> Tensor:
        """Bx(S/4)x(S/4)xC -> B x tokens x C."""
        return grid.flatten(1, 2)[:, self.inverse_fine_order]

    def run_fine_block(self, block: Any, projections: Any, x: Tensor) -> Tensor:
        batch_size = x.shape[0]
        head_count = block.attn.num_attention_heads
        window_count = batch_size * self.cells_per_side**2

        def pool_tokens(tokens: Tensor) -> Tensor:
            return tokens.view(batch_size, -1, 4, block.dim_out).amax(2)

        def split_heads(tokens: Tensor) -> Tensor:
            return tokens.view(window_count, -1, head_count, block.dim_out // head_count).transpose(1, 2)

        normalized = block.layer_norm1(x)
        query, key, value = (project(normalized) for project in projections)
        if block.query_stride:
            x = pool_tokens(block.proj(normalized))
            query = pool_tokens(query)
        attended = F.scaled_dot_product_attention(split_heads(query), split_heads(key), split_heads(value))
        x = x + block.attn.proj(attended.transpose(1, 2).reshape(batch_size, -1, block.dim_out))
        return x + block.mlp(block.layer_norm2(x))

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        """BxSxSx3 uint8 RGB -> features at strides 4, 8 and 16, channels first."""
        pixels = ((images.float() - self.mean) / self.std).permute(0, 3, 1, 2)
        x = self.to_z_order(self.patch_embed(pixels).permute(0, 2, 3, 1)) + self.position_embeddings
        stages: list[Tensor] = []
        for index, block in enumerate(self.blocks):
            if index == len(self.qkv):
                x = x[:, self.coarse_order]
            x = self.run_fine_block(block, self.qkv[index], x) if index < len(self.qkv) else block(x)
            if index in self.stage_ends:
                stages.append(self.neck[len(stages)](x))
        fine, middle, coarse, top = stages
        coarse = coarse + top.repeat_interleave(2, 1).repeat_interleave(2, 2)
        grids = fine[:, self.fine_order], middle[:, self.middle_order], coarse
        return tuple(grid.permute(0, 3, 1, 2) for grid in grids)


class MaskHead(nn.Module):
    """The mask decoder and memory encoder that the other three networks share."""

    def __init__(self, model: Sam2VideoModel) -> None:
        super().__init__()
        self.size = model.image_size
        self.prompt_encoder = model.prompt_encoder
        self.decoder = model.mask_decoder
        self.memory_encoder = model.memory_encoder
        self.pointer_projection = model.object_pointer_proj
        self.image_positions = nn.Buffer(model.get_image_wide_positional_embeddings().detach())
        # Without a point, SAM 2 is prompted with one "not a point" token and its padding.
        self.empty_prompt = nn.Buffer(self.prompt_encoder.not_a_point_embed.weight.detach().expand(1, 1, 2, -1).clone())

    def decode_masks(
        self, features: tuple[Tensor, ...], sparse: Tensor | None = None, dense: Tensor | None = None
    ) -> tuple[Tensor, ...]:
        """Return logits Bx4x(S/4)x(S/4), predicted IoUs Bx4, mask tokens Bx4x256 and B object score logits.

        Mask 0 is for an unambiguous prompt, and masks 1 to 3 are the candidates for an ambiguous one.
        """
        fine, middle, coarse = features
        decoder = self.decoder
        grid_size = self.size // 16
        if sparse is None:
            sparse = self.empty_prompt.expand(coarse.shape[0], -1, -1, -1)
        if dense is None:
            dense = self.prompt_encoder.no_mask_embed.weight.view(1, -1, 1, 1)
        queries = torch.cat([decoder.obj_score_token.weight, decoder.iou_token.weight, decoder.mask_tokens.weight])
        batch_size = sparse.shape[0]
        tokens, image = decoder.transformer(
            point_embeddings=torch.cat([queries.expand(batch_size, 1, -1, -1), sparse], dim=2),
            image_embeddings=(coarse + dense).expand(batch_size, -1, -1, -1),
            image_positional_embeddings=self.image_positions,
            attention_similarity=None,
        )
        tokens = tokens[:, 0]
        image = image.transpose(2, 3).reshape(-1, 256, grid_size, grid_size)
        image = F.gelu(decoder.upscale_layer_norm(decoder.upscale_conv1(image) + middle))
        image = F.gelu(decoder.upscale_conv2(image) + fine)
        filters = torch.stack([mlp(tokens[:, 2 + i]) for i, mlp in enumerate(decoder.output_hypernetworks_mlps)], 1)
        logits = (filters @ image.flatten(2)).view(-1, 4, grid_size * 4, grid_size * 4)
        predicted_ious = decoder.iou_prediction_head(tokens[:, 1])
        object_scores = decoder.pred_obj_score_head(tokens[:, 0])
        return logits, predicted_ious, tokens[:, 2:6], object_scores[:, 0]

    def encode_memory(self, coarse: Tensor, masks: Tensor) -> Tensor:
        """Bx1xSxS masks in 0..1 -> BxNx64."""
        encoder = self.memory_encoder
        fused = encoder.memory_fuser(encoder.feature_projection(coarse) + encoder.mask_downsampler(masks * 20 - 10))
        return encoder.projection(fused).flatten(2).transpose(1, 2)


class PointPromptDecoder(MaskHead):
    def __init__(self, model: Sam2VideoModel) -> None:
        super().__init__(model)
        self.no_memory = nn.Buffer(model.no_memory_embedding.detach().view(1, -1, 1, 1))

    def forward(self, fine: Tensor, middle: Tensor, coarse: Tensor, points: Tensor, labels: Tensor) -> Any:
        """Decode B prompts on one image, and return their logits and predicted IoUs.

        `points` are BxPx2 input pixels; `labels` are BxP: 0 background, 1 foreground, 2 and 3 box corners, -1 padding.
        """
        encoder = self.prompt_encoder
        positions = encoder.shared_embedding(points[:, None] / self.size) * (labels >= 0)[:, None, :, None]
        label_embeddings = torch.cat([encoder.not_a_point_embed.weight, encoder.point_embed.weight])
        sparse = positions + label_embeddings[labels + 1][:, None]
        return self.decode_masks((fine, middle, coarse + self.no_memory), sparse)[:2]


class MaskPromptEncoder(MaskHead):
    def __init__(self, model: Sam2VideoModel) -> None:
        super().__init__(model)
        self.downsample = model.mask_downsample
        self.no_object_pointer = nn.Buffer(model.no_object_pointer.detach())

    def forward(self, fine: Tensor, middle: Tensor, coarse: Tensor, masks: Tensor) -> tuple[Tensor, ...]:
        """BxSxS masks in 0..1 -> their BxNx64 memories and Bx256 object pointers."""
        masks = masks[:, None]
        dense = self.prompt_encoder.mask_embed(self.downsample(masks))
        _, predicted_ious, tokens, object_scores = self.decode_masks((fine, middle, coarse), dense=dense)
        pointers = self.pointer_projection(select_best_candidate(tokens, predicted_ious))
        pointers = torch.where(object_scores[:, None] > 0, pointers, self.no_object_pointer)
        return self.encode_memory(coarse, (masks > 0.5).float()), pointers


class MaskPropagator(MaskHead):
    def __init__(self, model: Sam2VideoModel) -> None:
        super().__init__(model)
        grid_size = self.size // 16
        attention = model.memory_attention
        self.layers = attention.layers
        self.norm = attention.layer_norm
        self.pointer_age_projection = model.temporal_positional_encoding_projection_layer
        self.memory_age_embeddings = nn.Buffer(model.memory_temporal_positional_encoding.detach()[:, 0])

        def encode_positions(encoding: nn.Module) -> Tensor:
            return encoding(torch.Size((1, 1, grid_size, grid_size)), "cpu", torch.float32).flatten(2).transpose(1, 2)

        # Bilinear upsampling as two matrix products, which OpenVINO runs much faster than its own interpolation.
        self.upsampling = nn.Buffer(F.interpolate(torch.eye(grid_size * 4)[None], scale_factor=4.0, mode="linear")[0])
        self.query_positions = nn.Buffer(0.1 * encode_positions(model.vision_encoder.neck.position_encoding))
        self.memory_positions = nn.Buffer(encode_positions(model.memory_encoder.position_encoding))
        cos, sin = attention.rotary_emb(self.query_positions, attention.position_ids.cpu())
        self.cos = nn.Buffer(cos[..., ::2].clone())
        self.sin = nn.Buffer(sin[..., ::2].clone())
        # The rotary embedding mixes adjacent channels. Attention is invariant to a channel permutation that queries
        # and keys share, so the projections output even channels, then odd ones: halves are much cheaper to mix.
        channel_order = torch.arange(256).view(-1, 2).T.flatten()
        self.projections: Any = nn.ModuleList(
            nn.ModuleList(
                select_outputs(linear, channel_order)
                for block in (layer.self_attn, layer.cross_attn_image)
                for linear in (block.q_proj, block.k_proj)
            )
            for layer in self.layers
        )

    def rotate(self, x: Tensor) -> Tensor:
        """Apply the rotary position embedding to ...xNx256."""
        even, odd = x.chunk(2, dim=-1)
        cos = self.cos.to(x.dtype)
        sin = self.sin.to(x.dtype)
        return torch.cat([even * cos - odd * sin, odd * cos + even * sin], dim=-1)

    def forward(
        self,
        fine: Tensor,
        middle: Tensor,
        coarse: Tensor,
        memories: Tensor,
        memory_ages: Tensor,
        pointers: Tensor,
        pointer_ages: Tensor,
    ) -> tuple[Tensor, ...]:
        """Segment B objects from their memories.

        `memories` are BxKxNx64 with BxK ages (1 to 6 steps; 7 for a prompted frame); `pointers` are BxPx256 with BxP
        ages. Returns Bx(S/4)x(S/4) logits, B predicted IoUs, B object score logits, and this frame's BxNx64 memories
        and Bx256 pointers.
        """
        memory_keys = memories + self.memory_positions + self.memory_age_embeddings[memory_ages - 1]
        pointer_tokens = pointers.unflatten(2, (4, 64))
        pointer_keys = pointer_tokens + self.pointer_age_projection(get_1d_sine_pe(pointer_ages / 15, 256))[:, :, None]
        values = torch.cat([memories.flatten(1, 2), pointer_tokens.flatten(1, 2)], 1)

        x = coarse.flatten(2).transpose(1, 2) + self.query_positions
        for layer, (self_query, self_key, cross_query, cross_key) in zip(self.layers, self.projections, strict=True):
            normalized = layer.layer_norm1(x)
            queries = self.rotate(self_query(normalized))
            keys = self.rotate(self_key(normalized))
            x = x + layer.self_attn.o_proj(attend(queries, keys, layer.self_attn.v_proj(normalized)))
            queries = self.rotate(cross_query(layer.layer_norm2(x)))
            keys = torch.cat(
                [self.rotate(cross_key(memory_keys)).flatten(1, 2), cross_key(pointer_keys).flatten(1, 2)], 1
            )
            # Attention weights sum to one, so values can be projected from 64 to 256 channels after attention.
            x = x + layer.cross_attn_image.o_proj(layer.cross_attn_image.v_proj(attend(queries, keys, values)))
            x = x + layer.linear2(F.relu(layer.linear1(layer.layer_norm3(x))))
        conditioned = self.norm(x).transpose(1, 2).reshape(coarse.shape)

        logits, predicted_ious, tokens, object_scores = self.decode_masks((fine, middle, conditioned))
        logits = select_best_candidate(logits, predicted_ious)
        masks = (self.upsampling.T @ logits[:, None] @ self.upsampling).sigmoid()
        return (
            logits,
            select_best_candidate(predicted_ious, predicted_ious),
            object_scores,
            self.encode_memory(coarse, masks),
            self.pointer_projection(select_best_candidate(tokens, predicted_ious)),
        )


def select_best_candidate(values: Tensor, predicted_ious: Tensor) -> Tensor:
    """Bx4x... -> Bx..., taking the one of masks 1 to 3 with the highest predicted IoU."""
    offsets = 4 * torch.arange(values.shape[0], device=values.device) + 1
    return values.flatten(0, 1).index_select(0, predicted_ious[:, 1:].argmax(1) + offsets)


def attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """Single-head attention over B x tokens x C."""
    return F.scaled_dot_product_attention(queries[:, None], keys[:, None], values[:, None])[:, 0]


def select_outputs(linear: nn.Linear, indices: Tensor) -> nn.Linear:
    """Return a layer that computes the output channels `indices` of `linear`, in that order."""
    selected = nn.Linear(linear.in_features, len(indices))
    selected.load_state_dict({name: value[indices] for name, value in linear.state_dict().items()})
    return selected


def fuse_convolutions(*convolutions: Any) -> nn.Linear:
    """Return one linear layer that is equivalent to these 1x1 convolutions in sequence."""
    weight = torch.eye(convolutions[0].in_channels)
    bias = torch.zeros(convolutions[0].in_channels)
    for convolution in convolutions:
        matrix = convolution.weight[..., 0, 0]
        weight = matrix @ weight
        bias = matrix @ bias + convolution.bias
    linear = nn.Linear(weight.shape[1], weight.shape[0])
    linear.load_state_dict({"weight": weight, "bias": bias})
    return linear


def build_z_order(cells_per_side: int, levels: int) -> Tensor:
    """Return the token index of each position of a square grid. A cell is 2 ** levels positions wide."""
    order = np.arange(cells_per_side**2).reshape(cells_per_side, cells_per_side)
    for _ in range(levels):
        order = 4 * np.kron(order, np.ones((2, 2), int)) + np.tile([[0, 1], [2, 3]], order.shape)
    return torch.from_numpy(order)
