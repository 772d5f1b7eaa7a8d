"""The backbone for crops, whose attention can be restricted to a region."""

from torch import Tensor

from sals_ros.models.dinov2.modules import TokenEncoder


class CropEncoder(TokenEncoder):
    def forward(self, images: Tensor, attention_bias: Tensor | None = None) -> tuple[Tensor, ...]:
        """Return the class token (BxD) and the patch tokens (BxhxwxD).

        `attention_bias` (Bx1x1xN) is added to the attention logits of the N tokens. A ResNet ignores it, and its
        class token is the pooled feature.
        """
        pixels = self.normalize_images(images)
        if not hasattr(self.model, "embeddings"):
            output = self.model(pixels)
            return output.pooler_output.flatten(1), self.to_patch_grid(output.last_hidden_state)
        tokens = self.model.embeddings(pixels)
        for layer in self.model.encoder.layer:
            tokens = layer(tokens, attention_bias)
        tokens = self.model.layernorm(tokens)
        return tokens[:, 0], self.to_patch_grid(tokens)
