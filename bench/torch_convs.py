"""Sparse convolution in eager PyTorch, spconv and FlexGEMM, behind one interface.

A weight is [Co, Kx, Ky, Kz, Ci]. Each object is one set of voxels, and keeps the map that its
first convolution builds.
"""

import importlib
import itertools
import sys
from collections.abc import Sequence
from functools import cache, cached_property
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

CENTRE_TAP = 13
Pairs = list[tuple[int, Tensor, Tensor]]


@cache
def optional(name: str) -> ModuleType | None:
    try:
        return importlib.import_module(name)
    except Exception as error:  # Builds for another CUDA fail in ways of their own.
        print(f"{name} does not race: {error}", file=sys.stderr)
        return None


def neighbors(coords: Tensor) -> Tensor:
    """[27, N]: the row that each tap reads, or -1. By binary search among sorted keys."""
    cells = coords.long() - coords.amin(0) + 1
    _, x, y, z = (cells.amax(0) + 2).tolist()
    keys = ((cells[:, 0] * x + cells[:, 1]) * y + cells[:, 2]) * z + cells[:, 3]
    ordered, rows = keys.sort()
    if (ordered[1:] == ordered[:-1]).any():
        raise ValueError("a voxel repeats")
    steps = [(i * y + j) * z + k for i, j, k in itertools.product((-1, 0, 1), repeat=3)]
    wanted = keys + keys.new_tensor(steps)[:, None]
    places = torch.searchsorted(ordered, wanted).clamp_(max=len(keys) - 1)
    return torch.where(ordered[places] == wanted, rows[places], -1)


def by_tap(weight: Tensor) -> Tensor:
    """[taps, Ci, Co]. A fixed weight is rearranged once, as Espalier packs its weights once."""
    if not weight.requires_grad and hasattr(weight, "by_tap"):
        return weight.by_tap
    taps = weight.flatten(1, 3).permute(1, 2, 0).contiguous()
    if not weight.requires_grad:
        weight.by_tap = taps
    return taps


def add_pairs(y: Tensor, x: Tensor, taps: Tensor, pairs: Pairs) -> Tensor:
    for tap, sources, targets in pairs:
        y.index_add_(0, targets, x.index_select(0, sources) @ taps[tap])
    return y


class Eager:
    """Gather, multiply and scatter, as on the CPU paths of spconv and torchsparse."""

    def __init__(self, coords: Tensor, items: int, grid: Sequence[int]) -> None:
        self.coords, self.items, self.grid = coords, items, list(grid)

    @cached_property
    def pairs(self) -> Pairs:
        """For each tap but the centre, the rows that it reads and those that it adds to."""
        return [
            (tap, sources[sources >= 0], (sources >= 0).nonzero()[:, 0])
            for tap, sources in enumerate(neighbors(self.coords))
            if tap != CENTRE_TAP
        ]

    def subm(self, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        taps = by_tap(weight)
        return add_pairs(torch.addmm(bias, x, taps[CENTRE_TAP]), x, taps, self.pairs)

    def strided(
        self, x: Tensor, weight: Tensor, bias: Tensor, stride: list[int], padding: list[int]
    ) -> tuple[Tensor, "Eager"]:
        """The features, and the coarser voxels that they are on."""
        kernel = weight.shape[1:4]
        sizes = zip(self.grid, kernel, stride, padding, strict=True)
        grid = [(side + 2 * pad - width) // step + 1 for side, width, step, pad in sizes]
        cells = self.coords.long()
        offsets = cells.new_tensor(list(itertools.product(*map(range, kernel))))
        step, bound = cells.new_tensor(stride), cells.new_tensor(grid)
        shifted = cells[:, 1:] + cells.new_tensor(padding) - offsets[:, None]
        valid = ((shifted % step == 0) & (shifted >= 0) & (shifted < bound * step)).all(-1)
        tap_of, sources = valid.nonzero().unbind(1)
        places = cells.new_tensor([grid[1] * grid[2], grid[2], 1])
        volume = grid[0] * grid[1] * grid[2]
        keys = cells[sources, 0] * volume + (shifted[tap_of, sources] // step * places).sum(1)
        keys, targets = keys.unique(return_inverse=True)
        coords = torch.cat([keys[:, None] // volume, keys[:, None] // places % bound], 1)

        counts = valid.sum(1).tolist()
        pairs = list(zip(itertools.count(), sources.split(counts), targets.split(counts)))
        y = add_pairs(bias.repeat(len(keys), 1), x, by_tap(weight), pairs)
        return y, type(self)(coords.int(), self.items, grid)


@cache
def spconv_layer(shape: torch.Size, window: tuple[tuple[int, ...], ...]) -> Any:
    """A layer with no parameters of its own. `window` is a stride and a padding, or is empty."""
    library = importlib.import_module("spconv.pytorch")
    channels_out, *kernel, channels_in = shape
    if window:
        layer = library.SparseConv3d(channels_in, channels_out, kernel, *window)
    else:
        layer = library.SubMConv3d(channels_in, channels_out, kernel, indice_key="map")
    del layer.weight, layer.bias
    return layer


class Spconv(Eager):
    tensor: Any = None

    def run(self, x: Tensor, weight: Tensor, bias: Tensor, *window: tuple[int, ...]) -> Any:
        if self.tensor is None:
            library = importlib.import_module("spconv.pytorch")
            self.tensor = library.SparseConvTensor(x, self.coords, self.grid, self.items)
        layer = spconv_layer(weight.shape, window).train(weight.requires_grad)
        # Only its GPU kernels add a bias.
        layer.__dict__.update(weight=weight, bias=bias if x.is_cuda else None)
        y = layer(self.tensor.replace_feature(x))
        return y if x.is_cuda else y.replace_feature(y.features.add_(bias))

    def subm(self, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        self.tensor = self.run(x, weight, bias)
        return self.tensor.features

    def strided(
        self, x: Tensor, weight: Tensor, bias: Tensor, stride: list[int], padding: list[int]
    ) -> tuple[Tensor, Eager]:
        y = self.run(x, weight, bias, tuple(stride), tuple(padding))
        return y.features, Spconv(y.indices, self.items, y.spatial_shape)


class FlexGemm(Eager):
    """Only its submanifold convolution races, which is what TRELLIS.2 uses."""

    neighbor_cache: Any = None

    def subm(self, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        library = importlib.import_module("flex_gemm.ops.spconv")
        shape = torch.Size([self.items, x.shape[1], *self.grid])
        y, self.neighbor_cache = library.sparse_submanifold_conv3d(
            x, self.coords, shape, weight, bias, self.neighbor_cache
        )
        return y


def convolutions(device: str, dtype: torch.dtype) -> dict[str, type[Eager]]:
    """Those that can run here, by name. On a GPU, the last is usually the fastest."""
    found = {"eager": Eager}
    if (device == "cuda" or dtype == torch.float32) and optional("spconv.pytorch"):
        found["spconv"] = Spconv
    if device == "cuda" and optional("flex_gemm.ops.spconv"):
        found["FlexGEMM"] = FlexGemm
    return found
