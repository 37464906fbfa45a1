"""The same block in plain PyTorch: gather, multiply and scatter, as spconv does on a CPU."""

import itertools

import torch
from espalier_torch import ConvNeXtBlock
from torch import Tensor

CENTRE = 13
Pairs = dict[int, tuple[Tensor, Tensor]]


def neighbor_pairs(coords: Tensor) -> Pairs:
    """The (input rows, output rows) of each tap but the centre. Coordinates lie within ±2^15."""
    item, x, y, z = coords.long().unbind(1)
    keys, order = ((item << 48) + (x << 32) + (y << 16) + z).sort()
    pairs = {}
    for tap, (dx, dy, dz) in enumerate(itertools.product((-1, 0, 1), repeat=3)):
        wanted = keys + (dx << 32) + (dy << 16) + dz
        at = torch.searchsorted(keys, wanted).clamp_(max=len(keys) - 1)
        found = keys[at] == wanted
        pairs[tap] = order[at[found]], order[found]
    del pairs[CENTRE]
    return pairs


def plain_conv(block: ConvNeXtBlock, x: Tensor, pairs: Pairs) -> Tensor:
    weights = block.conv.weight.flatten(1, 3).permute(1, 2, 0).contiguous().unbind()
    out = torch.addmm(block.conv.bias, x, weights[CENTRE])
    for tap, (source, to) in pairs.items():
        out.index_add_(0, to, x.index_select(0, source) @ weights[tap])
    return out


def plain_tail(block: ConvNeXtBlock, x: Tensor, convolved: Tensor) -> Tensor:
    return x + block.mlp(block.norm(convolved))


def plain_block(block: ConvNeXtBlock, x: Tensor, pairs: Pairs) -> Tensor:
    return plain_tail(block, x, plain_conv(block, x, pairs))
