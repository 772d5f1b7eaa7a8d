"""SigLIP 2's towers as torch modules.

The image tower is split at its attention pooling, so that one pass can embed any number of regions.
"""

from pathlib import Path

from torch import Tensor, nn
from torch.nn import functional as F
from transformers import SiglipTextModel, SiglipVisionModel

from sals_ros.runtime.weights import load_pretrained


class PatchEncoder(nn.Module):
    def __init__(self, directory: Path) -> None:
        super().__init__()
        self.model = load_pretrained(SiglipVisionModel, directory)

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        """Map BxSxSx3 uint8 RGB `images` to the pooling's attention logits (BxNxH) and values (BxNxHxD/H)."""
        model = self.model
        embeddings = model.embeddings((images.float() / 127.5 - 1).permute(0, 3, 1, 2))
        tokens = model.post_layernorm(model.encoder(inputs_embeds=embeddings).last_hidden_state)
        attention = model.head.attention
        query, keys, values = (
            F.linear(inputs, weight, bias).unflatten(2, (attention.num_heads, -1))
            for inputs, weight, bias in zip(
                (model.head.probe, tokens, tokens),
                attention.in_proj_weight.chunk(3),
                attention.in_proj_bias.chunk(3),
                strict=True,
            )
        )
        return (query * keys).sum(3) * attention.head_dim**-0.5, values


class RegionHead(nn.Module):
    def __init__(self, directory: Path) -> None:
        super().__init__()
        head = load_pretrained(SiglipVisionModel, directory).head
        self.projection = head.attention.out_proj
        self.layernorm = head.layernorm
        self.mlp = head.mlp

    def forward(self, pooled_values: Tensor) -> tuple[Tensor, ...]:
        """Map the BxRxD `pooled_values` of R regions to embeddings of unit length."""
        hidden_state = self.projection(pooled_values)
        return (F.normalize((hidden_state + self.mlp(self.layernorm(hidden_state))).float(), dim=2),)


class TextEncoder(nn.Module):
    """Omits the token embedding table, which is 70% of the tower's weights; the caller reads the rows it needs."""

    def __init__(self, directory: Path) -> None:
        super().__init__()
        self.model = load_pretrained(SiglipTextModel, directory)
        del self.model.embeddings.token_embedding

    def forward(self, token_embeddings: Tensor) -> tuple[Tensor, ...]:
        """Map BxLxD `token_embeddings` to BxD embeddings of unit length. As in training, padding is not masked."""
        model = self.model
        hidden_state = model.encoder(inputs_embeds=model.embeddings(inputs_embeds=token_embeddings)).last_hidden_state
        return (F.normalize(model.head(model.final_layer_norm(hidden_state[:, -1])).float(), dim=1),)
