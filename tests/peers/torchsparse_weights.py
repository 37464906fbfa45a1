"""torchsparse_weights.py RUNNER: imported weights give what torchsparse 1.4 gives.

Later versions build their maps on a GPU alone.
"""

from typing import Any

import torch
import torchsparse
from harness import INPUTS, OUTPUTS, Call, Scene, Sizes, call
from torchsparse.nn import Conv3d


def check(scene: Scene, title: str, y: Call, **layers: Any) -> None:
    # Its coordinates have the item last, and stay at the finest scale.
    x = torchsparse.SparseTensor(scene.feats, scene.coords.roll(-1, 1))
    x.cmaps[x.stride] = x.coords
    result = torch.nn.Sequential(*layers.values())(x)
    coords = result.coords.roll(1, 1) // torch.tensor([1, *result.stride])
    weights = {name: layer.kernel for name, layer in layers.items()}
    scene.check(title, y, coords, result.feats, **weights)


def submanifold(scene: Scene, kernel: Sizes) -> None:
    y = call("subm_conv", "$x", scene.imported("w", "torchsparse1", kernel))
    check(scene, f"submanifold {kernel}", y, w=Conv3d(INPUTS, OUTPUTS, kernel))


def strided(scene: Scene, kernel: Sizes, stride: Sizes) -> None:
    padding = scene.ours(tuple((size - 1) // 2 for size in kernel))
    weight = scene.imported("w", "torchsparse1", kernel, stride)
    y = call("conv", "$x", weight, None, scene.ours(stride), padding, 1)
    down = Conv3d(INPUTS, OUTPUTS, kernel, stride)
    check(scene, f"kernel {kernel} at stride {stride}", y, w=down)
    up = Conv3d(OUTPUTS, 3, kernel, stride, transposed=True)
    back = call("inverse_conv", y, scene.imported("v", "torchsparse1", kernel, stride), None)
    check(scene, "and its transpose", back, w=down, v=up)


# Its CPU hash takes every row's item from the first. It clips nothing at a grid's far side, so
# each grid here is one on which `conv` clips nothing either.
for axes in "xyz", "zyx":
    for kernel in (3, 3, 3), (5, 3, 1), (1, 1, 1), (2, 2, 2), (4, 3, 2):
        submanifold(Scene(axes, items=1), kernel)
    strided(Scene(axes, (6, 8, 10), items=1), (2, 2, 2), (2, 2, 2))
    strided(Scene(axes, (6, 8, 10), items=1), (2, 1, 2), (2, 1, 2))
    strided(Scene(axes, (7, 9, 11), items=1), (3, 3, 3), (2, 2, 2))
