"""Eager PyTorch for the ops that it lacks, as its users write them."""

import itertools
import math
from typing import Any

import torch
from pointcept import lovasz_softmax as lovasz_softmax
from torch import Tensor
from torch.nn import functional

SHIFTS = torch.tensor([48, 32, 16, 0])
CORNERS = torch.tensor(list(itertools.product((0, 1), repeat=3)))
SPREAD = sum((torch.arange(1024) >> bit & 1) << 3 * bit for bit in range(10)) + torch.tensor(0)


def keys(coords: Tensor) -> Tensor:
    return (coords.long() << SHIFTS).sum(1)


def from_keys(packed: Tensor) -> Tensor:
    return (packed[:, None] >> SHIFTS & 0xFFFF).int()


def checked(coords: Tensor) -> Tensor:
    if len(keys(coords).unique()) != len(coords):
        raise ValueError("a voxel repeats")
    return coords


def union(a: Tensor, b: Tensor) -> Tensor:
    return from_keys(torch.cat([keys(a), keys(b)]).unique())


def coalesce(feats: Tensor, coords: Tensor) -> tuple[Tensor, Tensor]:
    packed, inverse = keys(coords).unique(return_inverse=True)
    sums = feats.new_zeros(len(packed), feats.shape[1]).index_add_(0, inverse, feats)
    return sums, from_keys(packed)


def voxelize(points: Tensor, size: float) -> tuple[Tensor, Tensor]:
    cells = functional.pad((points[:, :3] / size).floor(), (1, 0))
    sums, coords = coalesce(functional.pad(points, (0, 1), value=1), cells)
    return sums[:, :-1] / sums[:, -1:], coords


def reindex(feats: Tensor, coords: Tensor, wanted: Tensor) -> Tensor:
    """`coords` are sorted."""
    have, want = keys(coords), keys(wanted)
    rows = torch.searchsorted(have, want).clamp_(max=len(have) - 1)
    return feats.index_select(0, rows) * (have[rows] == want)[:, None]


def trilinear(feats: Tensor, coords: Tensor, points: Tensor) -> Tensor:
    low = (points[:, 1:] - 0.5).floor()
    part, result = points[:, 1:] - 0.5 - low, torch.zeros(())
    for corner in CORNERS:
        near = reindex(feats, coords, torch.cat([points[:, :1], low + corner], 1))
        result = result + near * torch.where(corner > 0, part, 1 - part).prod(1, True)
    return result


def to_dense(feats: Tensor, coords: Tensor, first: bool = False) -> Tensor:
    item, x, y, z = coords.long().unbind(1)
    items, *sides = (coords.amax(0) + 1).tolist()
    dense = feats.new_zeros(
        (items, feats.shape[1], *sides) if first else (items, *sides, feats.shape[1])
    )
    (dense.movedim(1, -1) if first else dense)[item, x, y, z] = feats
    return dense


def from_dense(grid: Tensor) -> Tensor:
    return grid[grid.any(-1).nonzero().unbind(1)]


class Level:
    """The parents of some voxels, and which child each voxel is."""

    def __init__(self, coords: Tensor) -> None:
        packed, self.parent = keys(coords >> torch.tensor([0, 1, 1, 1])).unique(return_inverse=True)
        self.coords, self.counts = from_keys(packed), self.parent.bincount()[:, None]
        self.slot = 8 * self.parent + (coords[:, 1:] % 2 * torch.tensor([4, 2, 1])).sum(1)

    def blank(self, x: Tensor, times: int = 1) -> Tensor:
        return x.new_zeros(times * len(self.coords), x.shape[1])

    def mean(self, x: Tensor) -> Tensor:
        return self.blank(x).index_add_(0, self.parent, x) / self.counts

    def max(self, x: Tensor) -> Tensor:
        return self.blank(x).index_reduce_(0, self.parent, x, "amax", include_self=False)

    def fold(self, x: Tensor) -> Tensor:
        return self.blank(x, 8).index_copy_(0, self.slot, x).view(len(self.coords), -1)

    def unfold(self, x: Tensor) -> Tensor:
        return x.view(8 * len(x), -1).index_select(0, self.slot)


def spread(x: Tensor, weight: Tensor) -> Tensor:
    """Each voxel's eight children, side by side."""
    return functional.linear(x, weight.movedim(0, 3).flatten(0, 3))


def all_children(coords: Tensor, feats: Tensor) -> tuple[Tensor, Tensor]:
    """They are not sorted, as in spconv."""
    children = coords[:, None] * torch.tensor([1, 2, 2, 2]) + functional.pad(CORNERS, (1, 0))
    return feats.view(8 * len(feats), -1), children.flatten(0, 1).int()


def morton(coords: Tensor) -> Tensor:
    return (SPREAD[coords[:, 1:]] << torch.tensor([2, 1, 0])).sum(1) + (coords[:, 0].long() << 30)


def hilbert(cells: Tensor, depth: int) -> Tensor:
    """Skilling's transform, on whole columns."""
    axes = list(cells.long().unbind(1))
    for bit in reversed(range(1, depth)):
        low = (1 << bit) - 1
        for i in range(3):
            is_set = (axes[i] >> bit & 1).bool()
            swap = torch.where(is_set, 0, (axes[0] ^ axes[i]) & low)
            axes[i] = axes[i] ^ swap
            axes[0] = axes[0] ^ torch.where(is_set, low, swap)
    code = (SPREAD[torch.stack(axes, 1)] << torch.tensor([2, 1, 0])).sum(1)
    for shift in (1, 2, 4, 8, 16):
        code ^= code >> shift
    return code


def attention(x: Tensor, term: Tensor | None = None) -> Tensor:
    heads = x.transpose(1, 2)
    return functional.scaled_dot_product_attention(heads, heads, heads, term).transpose(1, 2)


def windows_of(coords: Tensor) -> tuple[Tensor, Tensor]:
    """Each voxel's place among windows of 8³ that are padded to one length, and their mask."""
    _, window, counts = keys(coords >> torch.tensor([0, 3, 3, 3])).unique(
        return_inverse=True, return_counts=True
    )
    mask = torch.arange(int(counts.max())) < counts[:, None]
    return mask.flatten().nonzero()[:, 0][window.argsort(stable=True).argsort()], mask


def windowed(feats: Tensor, windows: tuple[Tensor, Tensor]) -> Tensor:
    places, mask = windows
    padded = (
        feats.new_zeros(mask.numel(), 32).index_copy_(0, places, feats).view(*mask.shape, 2, 16)
    )
    return attention(padded, mask[:, None, None]).flatten(0, 1).index_select(0, places)


def turns_of(coords: Tensor) -> Tensor:
    angles = functional.pad((coords[:, 1:, None] * torch.tensor([1, 0.01])).flatten(1), (0, 2))
    return torch.polar(torch.ones(()), angles[:, None])


def rotated(feats: Tensor, turns: Tensor) -> Tensor:
    return torch.view_as_real(torch.view_as_complex(feats.view(-1, 2, 8, 2)) * turns).flatten(2)


def embedded(coords: Tensor, frequencies: int) -> Tensor:
    angles = coords[:, 1:, None] * 1e-4 ** (torch.arange(frequencies) / frequencies)
    return torch.cat([angles.sin(), angles.cos()], 2).flatten(1)


def sigmoid_focal_loss(logits: Tensor, target: Tensor) -> Tensor:
    chance = logits.sigmoid()
    entropy = functional.binary_cross_entropy_with_logits(logits, target, reduction="none")
    missed = 1 - (chance * target + (1 - chance) * (1 - target))
    return ((0.25 * target + 0.75 * (1 - target)) * entropy * missed.square()).mean()


def int8_linear(x: Tensor, weight: Any) -> Tensor:
    return torch.ops.quantized.linear(x, weight, 0.05, 128).dequantize()


def two_of_four(weight: Tensor) -> Tensor:
    fours = weight.view(-1, 4)
    return fours.scatter(1, fours.abs().topk(2, largest=False).indices, 0).view_as(weight)


def nearest(points: Tensor) -> Tensor:
    parts = [torch.cdist(part, points).topk(16, largest=False).values for part in points.split(512)]
    return torch.cat(parts).square()


def farthest(points: Tensor, count: int) -> Tensor:
    chosen, distances = [0], torch.full((len(points),), math.inf)
    while len(chosen) < count:
        distances = distances.minimum((points - points[chosen[-1]]).square().sum(1))
        chosen.append(int(distances.argmax()))
    return torch.tensor(chosen)
