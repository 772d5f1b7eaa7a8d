"""Linear layers as 1x1 convolutions. Without VNNI, OpenVINO has a fast int8 kernel only for convolutions."""

import copy

import torch
from torch.nn import functional


class PointwiseLinear(torch.nn.Linear):
    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        feature_map = tokens.reshape(1, -1, 1, self.in_features).permute(0, 3, 1, 2)
        output = functional.conv2d(feature_map, self.weight[:, :, None, None], self.bias)
        return output.permute(0, 2, 3, 1).reshape(*tokens.shape[:-1], self.out_features)


def replace_linear_layers(module: torch.nn.Module) -> torch.nn.Module:
    """Return a copy of `module` with `PointwiseLinear` layers. The original's layers may be shared."""
    module = copy.deepcopy(module)
    for layer in module.modules():
        if type(layer) is torch.nn.Linear:
            layer.__class__ = PointwiseLinear
    return module
