"""DeAOT's image encoders: ResNet-50 and MobileNetV2, both with an output stride of 16."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torchvision import models
from torchvision.ops import FrozenBatchNorm2d

EMBEDDING_CHANNELS = 256  # channels of the embedding


class Encoder(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, resnet: bool) -> None:
        super().__init__()
        self.trunk = ResNet() if resnet else MobileNet()
        fine, middle, coarse, last = self.trunk.channel_counts
        self.embed = nn.Conv2d(last, EMBEDDING_CHANNELS, 1)
        # The authors' decoder holds these. Here they run once a frame, however many groups of objects are decoded.
        self.skip16 = nn.Conv2d(coarse, EMBEDDING_CHANNELS, 1)
        self.skip8 = nn.Conv2d(middle, EMBEDDING_CHANNELS, 1)
        self.skip4 = nn.Conv2d(fine, EMBEDDING_CHANNELS // 2, 1)
        self.register_buffer("mean", 255 * torch.tensor([0.485, 0.456, 0.406]), persistent=False)
        self.register_buffer("std", 255 * torch.tensor([0.229, 0.224, 0.225]), persistent=False)

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        """HxWx3 RGB, 0 to 255, to the 1x256xhxw embedding and the decoder's inputs at 1/16, 1/8 and 1/4 size."""
        fine, middle, coarse, last = self.trunk(((image - self.mean) / self.std)[None].permute(0, 3, 1, 2))
        return self.embed(last), self.skip16(coarse), self.skip8(middle), self.skip4(fine)

    def fold_batch_norms(self) -> None:
        """Moves each frozen batch norm into the convolution before it, which saves a pass over its output."""
        for parent in list(self.modules()):
            children = list(parent.named_children())
            for (_, convolution), (name, norm) in pairwise(children):
                if isinstance(norm, FrozenBatchNorm2d):
                    scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
                    convolution.weight = nn.Parameter(convolution.weight * scale.view(-1, 1, 1, 1), False)
                    convolution.bias = nn.Parameter(norm.bias - norm.running_mean * scale, False)
                    setattr(parent, name, nn.Identity())


class ResNet(nn.Module):
    channel_counts = (256, 512, 1024, 1024)

    def __init__(self) -> None:
        super().__init__()
        with torch.device("meta"):
            resnet = models.resnet50(norm_layer=FrozenBatchNorm2d)
        self.conv1 = resnet.conv1
        self.bn1 = resnet.bn1
        self.pool = resnet.maxpool
        self.layer1 = resnet.layer1
        self.layer2 = resnet.layer2
        self.layer3 = resnet.layer3

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        fine = self.layer1(self.pool(self.bn1(self.conv1(image))).relu_())
        middle = self.layer2(fine)
        coarse = self.layer3(middle)
        return fine, middle, coarse, coarse


class MobileNet(nn.Module):
    channel_counts = (24, 32, 96, 1280)

    def __init__(self) -> None:
        super().__init__()
        with torch.device("meta"):
            self.features = models.mobilenet_v2(norm_layer=FrozenBatchNorm2d).features
        # The last stride is removed, and the blocks after it are dilated to keep their receptive field.
        self.features[14].conv[1][0].stride = (1, 1)
        for block in self.features[15:18]:
            block.conv[1][0].dilation = block.conv[1][0].padding = (2, 2)

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        fine = self.features[:4](image)
        middle = self.features[4:7](fine)
        coarse = self.features[7:14](middle)
        return fine, middle, coarse, self.features[14:](coarse)
