"""DeAOT's long-term and short-term attention. Tokens, one for each 16x16 pixels, are hxwxC; values are Cxhxw."""

from collections.abc import Sequence
from functools import lru_cache

import torch
from torch import Tensor, nn
from torch.nn import functional

RADIUS = 7  # of short-term attention, in tokens
WINDOW_SIZE = 2 * RADIUS + 1
MAX_SCORES = 1 << 24  # attention scores that long-term attention holds at once
BAND_HEIGHT = 4  # query rows per step of short-term attention


def apply_linear(tokens: Tensor, matrix: Tensor, bias: Tensor | None = None) -> Tensor:
    """Multiply hxwxC by the transpose of DxC. On AMD CPUs, a convolution is faster than a matrix product."""
    return functional.conv2d(tokens[None].permute(0, 3, 1, 2), matrix[:, :, None, None], bias)[0].permute(1, 2, 0)


class ConvLinear(nn.Linear):
    def forward(self, tokens: Tensor) -> Tensor:
        return apply_linear(tokens, self.weight, self.bias)


def to_channels_first(tokens: Tensor) -> Tensor:
    """hxwxC to Cxhxw, once: `apply_linear` would otherwise transpose them each time that they are read."""
    return tokens.flatten(0, 1).T.contiguous().unflatten(1, tokens.shape[:2])


def attend_globally(queries: Tensor, keys: Sequence[Tensor], values: Sequence[Tensor]) -> Tensor:
    """Attend to every token of several frames. The values are too large to concatenate on every frame."""
    all_keys = torch.cat(list(keys)).flatten(0, 1)
    rows = max(1, MAX_SCORES // (len(all_keys) * queries.shape[1]))
    bands = []
    for band in (queries * queries.shape[2] ** -0.5).split(rows):
        weights = apply_linear(band, all_keys).softmax(2).chunk(len(values), 2)
        total = apply_linear(weights[0], values[0].flatten(1))
        for weight, frame in zip(weights[1:], values[1:], strict=True):
            total += apply_linear(weight, frame.flatten(1))
        bands.append(total)
    return torch.cat(bands)


def attend_locally(queries: Tensor, keys: Tensor, values: Tensor, relative_bias: Tensor) -> Tensor:
    """Attend to the 15x15 neighbourhood in one frame, with `relative_bias` (hxwx225) added to the scores.

    A band of queries is matched with all rows within `RADIUS`, and scores outside each window are masked.
    That is more arithmetic than gathering the windows, and long_term less time.
    """
    height, width, channels = queries.shape
    queries = queries * channels**-0.5
    relative_bias = functional.pad(relative_bias, (0, 1), value=-torch.inf)
    bands = []
    for top in range(0, height, BAND_HEIGHT):
        bottom = min(top + BAND_HEIGHT, height)
        first = max(top - RADIUS, 0)
        last = min(bottom + RADIUS, height)
        indices = build_window_indices(width, queries.device)[
            : bottom - top, :, first - top + RADIUS : last - top + RADIUS
        ]
        scores = apply_linear(queries[top:bottom], keys[first:last].flatten(0, 1))
        scores += relative_bias[top:bottom].gather(2, indices.flatten(2))
        bands.append(apply_linear(scores.softmax(2), values[:, first:last].flatten(1)))
    return torch.cat(bands)


@lru_cache(maxsize=4)
def build_window_indices(width: int, device: torch.device) -> Tensor:
    """For a band's query (row, column) and a key (row, column), the key's index in the window, or 225 outside it."""
    columns = torch.arange(width, device=device)
    key_rows = torch.arange(BAND_HEIGHT + 2 * RADIUS, device=device).view(-1, 1)
    row_offsets = key_rows - torch.arange(BAND_HEIGHT, device=device).view(-1, 1, 1, 1)
    column_offsets = columns - columns.view(-1, 1, 1) + RADIUS
    inside = (row_offsets >= 0) & (row_offsets < WINDOW_SIZE) & (column_offsets >= 0) & (column_offsets < WINDOW_SIZE)
    return torch.where(inside, row_offsets * WINDOW_SIZE + column_offsets, WINDOW_SIZE**2)
