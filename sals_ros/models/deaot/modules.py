"""DeAOT's gated propagation layers and decoder (Yang and Yang, NeurIPS 2022), for inference.

Tokens are hxwxC. They run in two branches: visual appearance and object identity.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.functional import silu

from sals_ros.models.deaot.attention import (
    WINDOW_SIZE,
    ConvLinear,
    apply_linear,
    attend_globally,
    attend_locally,
    to_channels_first,
)
from sals_ros.models.deaot.encoder import EMBEDDING_CHANNELS, Encoder

MAX_IDENTITIES = 10  # objects that one pass distinguishes; identity 0 is the background
KEY_CHANNELS = 128
VALUE_CHANNELS = 512  # per branch


class Activations(NamedTuple):
    """One layer's activations for a frame, kept until its labels are known."""

    keys: Tensor
    visual: Tensor
    identities: Tensor | None  # the first layer has no identity branch to read


class Memory(NamedTuple):
    """One layer's keys and values for a labelled frame."""

    keys: Tensor  # hxwx128
    values: Tensor  # 1024xhxw


class OutputProjection(nn.Module):
    """Projects the gated attention output to a residual for both branches."""

    def __init__(self) -> None:
        super().__init__()
        self.depthwise_conv = nn.Conv2d(
            2 * VALUE_CHANNELS, 2 * VALUE_CHANNELS, 5, padding=2, groups=2 * VALUE_CHANNELS, bias=False
        )
        self.projection = ConvLinear(2 * VALUE_CHANNELS, 2 * EMBEDDING_CHANNELS)

    def forward(self, gated: Tensor) -> Tensor:
        return self.projection(self.depthwise_conv(gated[None].permute(0, 3, 1, 2))[0].permute(1, 2, 0))


class SelfAttention(OutputProjection):
    def __init__(self) -> None:
        super().__init__()
        self.key = ConvLinear(2 * EMBEDDING_CHANNELS, KEY_CHANNELS)
        self.value1, self.value2, self.gate1, self.gate2 = (
            ConvLinear(EMBEDDING_CHANNELS, VALUE_CHANNELS) for _ in range(4)
        )

    def attend(self, visual: Tensor, identities: Tensor) -> Tensor:
        keys = self.key(torch.cat([visual, identities], 2))
        values = silu(torch.cat([self.value1(visual), self.value2(identities)], 2), inplace=True)
        gate = silu(torch.cat([self.gate1(visual), self.gate2(identities)], 2), inplace=True)
        return self(attend_globally(keys, [keys], [to_channels_first(values)]).mul_(gate))


class Layer(nn.Module):
    def __init__(self, is_first: bool) -> None:
        super().__init__()
        self.norm1, self.norm2, self.id_norm2 = (nn.LayerNorm(EMBEDDING_CHANNELS) for _ in range(3))
        self.key_value = ConvLinear(EMBEDDING_CHANNELS, KEY_CHANNELS + VALUE_CHANNELS)
        self.gate = ConvLinear(EMBEDDING_CHANNELS, VALUE_CHANNELS)
        self.id_value = ConvLinear(EMBEDDING_CHANNELS if is_first else 2 * EMBEDDING_CHANNELS, VALUE_CHANNELS)
        if not is_first:
            self.id_norm1 = nn.LayerNorm(EMBEDDING_CHANNELS)
            self.id_gate = ConvLinear(EMBEDDING_CHANNELS, VALUE_CHANNELS)
        self.relative_bias = nn.Conv2d(KEY_CHANNELS, WINDOW_SIZE**2, 1)
        self.long_term = OutputProjection()
        self.short_term = OutputProjection()
        self.self_attn = SelfAttention()

    def project(self, tokens: Tensor) -> tuple[Activations, Tensor]:
        """Also returns the gate. `tokens` hold both branches, or only the visual one for the first layer."""
        visual = self.norm1(tokens[..., :EMBEDDING_CHANNELS])
        keys, values = self.key_value(visual).split([KEY_CHANNELS, VALUE_CHANNELS], 2)
        gate = silu(self.gate(visual))
        identities = self.id_norm1(tokens[..., EMBEDDING_CHANNELS:]) if tokens.shape[2] > EMBEDDING_CHANNELS else None
        id_gate = torch.ones_like(gate) if identities is None else silu(self.id_gate(identities))
        return Activations(keys.contiguous(), silu(values), identities), torch.cat([gate, id_gate], 2)

    def encode_memory(self, activations: Activations, labels: Tensor) -> Memory:
        """`labels` are embedded, hxwx256."""
        source = labels if activations.identities is None else torch.cat([activations.identities, labels], 2)
        return Memory(
            activations.keys, to_channels_first(torch.cat([activations.visual, silu(self.id_value(source))], 2))
        )

    def forward(
        self, tokens: Tensor, keys: Tensor, gate: Tensor, long_term_memories: Sequence[Memory], previous: Memory
    ) -> Tensor:
        long_term = attend_globally(
            keys, [memory.keys for memory in long_term_memories], [memory.values for memory in long_term_memories]
        )
        relative_bias = apply_linear(keys, self.relative_bias.weight.flatten(1), self.relative_bias.bias)
        short_term = attend_locally(keys, previous.keys, previous.values, relative_bias)
        tokens = functional.pad(tokens.float(), (0, 2 * EMBEDDING_CHANNELS - tokens.shape[2]))
        tokens = tokens + self.long_term(long_term.mul_(gate)) + self.short_term(short_term.mul_(gate))
        return tokens + self.self_attn.attend(
            self.norm2(tokens[..., :EMBEDDING_CHANNELS]), self.id_norm2(tokens[..., EMBEDDING_CHANNELS:])
        )


class ConvBlock(nn.Module):
    def __init__(self, in_channels: int, out_channels: int, kernel_size: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(in_channels, out_channels, kernel_size, padding=kernel_size // 2)
        self.gn = nn.GroupNorm(8, out_channels)

    def forward(self, features: Tensor) -> Tensor:
        return self.gn(self.conv(features)).relu_()


class Decoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.GroupNorm(2, 2 * EMBEDDING_CHANNELS)
        self.conv_in = ConvBlock(2 * EMBEDDING_CHANNELS, EMBEDDING_CHANNELS, 1)
        self.conv_16x = ConvBlock(EMBEDDING_CHANNELS, EMBEDDING_CHANNELS, 3)
        self.conv_8x = ConvBlock(EMBEDDING_CHANNELS, EMBEDDING_CHANNELS // 2, 3)
        self.conv_4x = ConvBlock(EMBEDDING_CHANNELS // 2, EMBEDDING_CHANNELS // 2, 3)
        self.conv_out = nn.Conv2d(EMBEDDING_CHANNELS // 2, MAX_IDENTITIES + 1, 1)

    def forward(self, tokens: Tensor, skip16: Tensor, skip8: Tensor, skip4: Tensor) -> Tensor:
        """Each identity's logits, 11xHxW, at a quarter of the image's size."""
        features = self.conv_16x(self.conv_in(self.norm(tokens[None].permute(0, 3, 1, 2))) + skip16)
        for stage, skip in ((self.conv_8x, skip8), (self.conv_4x, skip4)):
            features = functional.interpolate(features, skip.shape[2:], mode="bilinear", align_corners=True)
            features = stage(features.add_(skip))
        return self.conv_out(features)[0]


class Deaot(nn.Module):
    """Memories and activations are lists, with an entry for each layer."""

    def __init__(self, resnet: bool, depth: int) -> None:
        super().__init__()
        self.encoder = Encoder(resnet)
        self.decoder = Decoder()
        self.id_bank = nn.Conv2d(MAX_IDENTITIES + 1, EMBEDDING_CHANNELS, 17, stride=16, padding=8)
        self.id_norm = nn.LayerNorm(EMBEDDING_CHANNELS)
        self.layers = nn.ModuleList(Layer(is_first=index == 0) for index in range(depth))

    def propagate(
        self, tokens: Tensor, long_term_memories: Sequence[list[Memory]], previous: list[Memory]
    ) -> tuple[Tensor, list[Activations]]:
        """From a frame's embedding to the decoder's input, by the long-term frames and the previous one."""
        all_activations = []
        for index, layer in enumerate(self._layers):
            activations, gate = layer.project(tokens)
            tokens = layer(
                tokens, activations.keys, gate, [frame[index] for frame in long_term_memories], previous[index]
            )
            all_activations.append(activations)
        return tokens, all_activations

    def encode_memory(self, all_activations: list[Activations], labels: Tensor) -> list[Memory]:
        """The memory of a propagated frame. `labels` are HxW identities."""
        embedded = self._embed(labels)
        return [
            layer.encode_memory(activations, embedded)
            for layer, activations in zip(self._layers, all_activations, strict=True)
        ]

    def encode_prompt_memory(self, tokens: Tensor, labels: Tensor) -> list[Memory]:
        """The memory of a frame that attends only to itself, as a prompted one does."""
        embedded = self._embed(labels)
        memories = []
        for layer in self._layers:
            activations, gate = layer.project(tokens)
            memories.append(layer.encode_memory(activations, embedded))
            if layer is not self.layers[-1]:  # nothing is decoded, so the last layer's output is not needed
                tokens = layer(tokens, activations.keys, gate, memories[-1:], memories[-1])
        return memories

    @property
    def _layers(self) -> list[Layer]:
        return [layer for layer in self.layers if isinstance(layer, Layer)]

    def _embed(self, labels: Tensor) -> Tensor:
        identity_count = int(labels.max()) + 1
        bank = self.id_bank
        one_hot = (
            labels == torch.arange(identity_count, dtype=labels.dtype, device=labels.device).view(1, -1, 1, 1)
        ).float()
        embedded = functional.conv2d(one_hot, bank.weight[:, :identity_count], bank.bias, bank.stride, bank.padding)
        return self.id_norm(embedded[0].permute(1, 2, 0))
