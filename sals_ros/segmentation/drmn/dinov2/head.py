"""A sensor's part of the network: the last DINOv2 blocks, a convolutional input stem and a light decoder."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from sals_ros.segmentation.drmn.dinov2.transformer import BLOCK_COUNT, DECODED_BLOCKS, WIDTH, Block
from sals_ros.segmentation.drmn.sensor import ENCODER_STRIDE_PX, OUTPUT_STRIDE_PX

TOKEN_CHANNELS = 128
STEM_CHANNELS = 16
OUTPUT_CHANNELS = 32
DROPOUT_PROBABILITY = 0.1


def build_convolution(input_channels: int, output_channels: int, kernel_size: int, stride: int = 1) -> nn.Sequential:
    padding = (kernel_size - 1) // 2
    convolution = nn.Conv2d(input_channels, output_channels, kernel_size, stride, padding, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(output_channels))


class TrainedBlocks(nn.Module):
    def __init__(self, block_count: int) -> None:
        super().__init__()
        self.blocks = nn.ModuleDict({str(index): Block() for index in range(BLOCK_COUNT - block_count, BLOCK_COUNT)})

    def forward(self, images: Tensor, trunk_layers: Tensor) -> list[Tensor]:
        """Return `images`, followed by the output of each of the `DECODED_BLOCKS`."""
        *layers, tokens = trunk_layers.float().unbind(1)
        for index, block in self.blocks.items():
            if int(index) in DECODED_BLOCKS:
                layers.append(tokens)
            tokens = block(tokens)
        return [images, *layers, tokens]


class Decoder(nn.Module):
    """The tokens give the classes, and the stem the boundaries within a patch."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(
            build_convolution(3, STEM_CHANNELS, 4, 2), nn.ReLU(), build_convolution(STEM_CHANNELS, OUTPUT_CHANNELS, 3)
        )
        self.dropout = nn.Dropout2d(DROPOUT_PROBABILITY)
        self.reduction = build_convolution(WIDTH * len(DECODED_BLOCKS), TOKEN_CHANNELS, 1)
        self.context = build_convolution(TOKEN_CHANNELS, TOKEN_CHANNELS, 3)
        self.projection = build_convolution(TOKEN_CHANNELS, OUTPUT_CHANNELS, 1)
        self.refinement = build_convolution(OUTPUT_CHANNELS, OUTPUT_CHANNELS, 3)

    def forward(self, features: Sequence[Tensor]) -> Tensor:
        images, *layers = features
        row_count = 2 * images.shape[1] // ENCODER_STRIDE_PX
        tokens = torch.cat([functional.layer_norm(layer[:, 1:], (WIDTH,)) for layer in layers], 2)
        grid = self.reduction(self.dropout(tokens.unflatten(1, (row_count, -1)).permute(0, 3, 1, 2)))
        grid = self.projection(grid + self.context(grid.relu()).relu())
        output = functional.interpolate(grid, scale_factor=ENCODER_STRIDE_PX // OUTPUT_STRIDE_PX, mode="bilinear")
        return output + self.refinement((output + self.stem(images.float().permute(0, 3, 1, 2))).relu())


class SensorHead(nn.Module):
    """Has the submodule names of DeepLabV3+, so that the relevance maps and the baselines apply to both."""

    ENCODER_LR_MULTIPLIER = 0.125  # a pretrained transformer needs smaller updates than a new decoder

    def __init__(self, trained_block_count: int, output_count: int) -> None:
        super().__init__()
        self.encoder = TrainedBlocks(trained_block_count)
        self.decoder = Decoder()
        self.segmentation_head = nn.Sequential(nn.Conv2d(OUTPUT_CHANNELS, output_count, 1))

    def forward(self, images: Tensor, trunk_layers: Tensor) -> Tensor:
        """Map N x H/2 x W/2 x 3 encoded images and the trunk's output to logits of N x outputs x H/4 x W/4."""
        return self.segmentation_head(self.decoder(self.encoder(images, trunk_layers)))
