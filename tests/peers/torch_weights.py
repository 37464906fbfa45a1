"""torch_weights.py RUNNER: imported weights give what PyTorch's dense convolutions give."""

from typing import Any

import torch
from harness import INPUTS, OUTPUTS, Call, Scene, Sizes, call
from torch import Tensor


def check(scene: Scene, title: str, y: Call, weight: Tensor, op: str, **options: Any) -> None:
    """A sparse result has the cells that any voxel reaches, or if submanifold, the same ones."""
    convolve = getattr(torch.nn.functional, f"{op}{len(scene.grid)}d")
    dense = torch.zeros(scene.items, *scene.grid, INPUTS)
    dense[scene.coords.unbind(1)] = scene.feats
    dense = dense.movedim(-1, 1)
    result = convolve(dense, weight, **options).movedim(1, -1)
    reached = dense if y["op"] == "subm_conv" else convolve(dense.abs(), weight.abs(), **options)
    present = reached.abs().sum(1) > 0
    scene.check(title, y, present.nonzero(), result[present], w=weight)


def submanifold(scene: Scene, kernel: Sizes, groups: int) -> None:
    y = call("subm_conv", "$x", scene.imported("w", "torch_conv", groups=groups))
    weight = torch.randn(OUTPUTS, INPUTS // groups, *kernel)
    check(scene, f"same size {kernel}", y, weight, "conv", padding="same", groups=groups)


def strided(scene: Scene, kernel: Sizes, stride: Sizes, padding: Sizes) -> None:
    imported = scene.imported("w", "torch_conv")
    y = call("conv", "$x", imported, None, scene.ours(stride), scene.ours(padding, 0), 1)
    weight = torch.randn(OUTPUTS, INPUTS, *kernel)
    check(scene, f"strided {kernel}", y, weight, "conv", stride=stride, padding=padding)


def transposed(scene: Scene, kernel: Sizes, stride: Sizes, groups: int) -> None:
    imported = scene.imported("w", "torch_conv_transpose", groups=groups)
    y = call("conv_transpose", "$x", imported, None, scene.ours(stride))
    weight = torch.randn(INPUTS, OUTPUTS // groups, *kernel)
    check(scene, f"transposed {kernel}", y, weight, "conv_transpose", stride=stride, groups=groups)


for axes in "xyz", "zyx":
    volume, plane = Scene(axes), Scene(axes, (9, 12))
    submanifold(volume, (5, 3, 1), groups=1)
    submanifold(volume, (1, 1, 1), groups=1)
    submanifold(plane, (3, 5), groups=2)
    strided(volume, (3, 2, 4), (2, 1, 3), (1, 0, 1))
    strided(plane, (2, 3), (2, 1), (0, 1))
    transposed(volume, (3, 2, 4), (2, 1, 3), groups=1)
    transposed(volume, (2, 2, 2), (2, 2, 2), groups=2)
    transposed(plane, (2, 3), (2, 2), groups=1)
