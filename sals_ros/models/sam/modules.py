"""SAM's image encoder and prompt decoder as batched networks."""

import torch
from segment_anything.modeling import Sam
from torch import Tensor, nn
from torch.nn import functional

INPUT_SIZE = 1024  # pixels


class ImageEncoder(nn.Module):
    def __init__(self, sam: Sam) -> None:
        super().__init__()
        self.encoder = sam.image_encoder
        self.mean = nn.Buffer(torch.tensor([123.675, 116.28, 103.53]))
        self.std = nn.Buffer(torch.tensor([58.395, 57.12, 57.375]))

    def forward(self, images: Tensor) -> tuple[Tensor]:
        """BxHxWx3 uint8 RGB, with sides of at most `INPUT_SIZE` -> Bx256x64x64."""
        pixels = ((images - self.mean) / self.std).permute(0, 3, 1, 2)
        padding = (0, INPUT_SIZE - images.shape[2], 0, INPUT_SIZE - images.shape[1])
        return (self.encoder(functional.pad(pixels, padding)),)


class PointPromptDecoder(nn.Module):
    def __init__(self, sam: Sam) -> None:
        super().__init__()
        encoder = self.prompt_encoder = sam.prompt_encoder
        self.decoder = sam.mask_decoder
        self.image_positions = nn.Buffer(encoder.get_dense_pe())
        embeddings = [encoder.not_a_point_embed, *encoder.point_embeddings]
        self.label_embeddings = nn.Buffer(torch.cat([embedding.weight for embedding in embeddings]))

    def forward(self, features: Tensor, points: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Decode B prompts on one image, and return Bx4x256x256 logits and Bx4 predicted IoUs.

        `points` are BxPx2 input pixels; `labels` are BxP: 0 background, 1 foreground, 2 and 3 box corners, -1 padding.
        """
        with torch.autocast(points.device.type, enabled=False):  # float16 would move a point by up to a pixel
            positions = self.prompt_encoder.pe_layer.forward_with_coords(points, (INPUT_SIZE, INPUT_SIZE))
        sparse = positions * (labels >= 0)[..., None] + self.label_embeddings[labels + 1]
        dense = self.prompt_encoder.no_mask_embed.weight.view(1, -1, 1, 1)
        return self.decoder.predict_masks(features, self.image_positions, sparse, dense)
