"""spconv_weights.py RUNNER: imported weights give what spconv 2 gives."""

from typing import Any

import spconv.pytorch as spconv
from harness import INPUTS, OUTPUTS, Call, Scene, Sizes, call


def layer(kind: str, kernel: Sizes, channels: Sizes = (INPUTS, OUTPUTS), **options: Any) -> Any:
    return getattr(spconv, f"{kind}{len(kernel)}d")(*channels, kernel, bias=False, **options).eval()


def check(scene: Scene, title: str, y: Call, **layers: Any) -> None:
    x = spconv.SparseConvTensor(scene.feats, scene.coords, scene.grid, scene.items)
    result = spconv.SparseSequential(*layers.values())(x)
    weights = {name: each.weight for name, each in layers.items()}
    scene.check(title, y, result.indices, result.features, **weights)


def submanifold(scene: Scene, kernel: Sizes, dilation: Sizes) -> None:
    y = call("subm_conv", "$x", scene.imported("w", "spconv2"), None, scene.ours(dilation))
    check(scene, f"submanifold {kernel}", y, w=layer("SubMConv", kernel, dilation=dilation))


def strided(scene: Scene, kernel: Sizes, stride: Sizes, padding: Sizes) -> None:
    weight = scene.imported("w", "spconv2", stride=stride)
    y = call("conv", "$x", weight, None, scene.ours(stride), scene.ours(padding, 0), 1)
    down = layer("SparseConv", kernel, stride=stride, padding=padding, indice_key="down")
    check(scene, f"kernel {kernel} at stride {stride}", y, w=down)
    if max(kernel) > 1:
        up = layer("SparseInverseConv", kernel, (OUTPUTS, 3), indice_key="down")
        back = call("inverse_conv", y, scene.imported("v", "spconv2"), None)
        check(scene, "and its inverse", back, w=down, v=up)


def transposed(scene: Scene, kernel: Sizes, stride: Sizes) -> None:
    weight = scene.imported("w", "spconv2", stride=stride)
    y = call("conv_transpose", "$x", weight, None, scene.ours(stride))
    check(scene, f"transposed {kernel}", y, w=layer("SparseConvTranspose", kernel, stride=stride))


for axes in "xyz", "zyx":
    volume, plane = Scene(axes), Scene(axes, (9, 12))
    submanifold(volume, (3, 3, 3), (1, 1, 1))
    submanifold(volume, (5, 3, 1), (1, 2, 1))
    submanifold(volume, (1, 1, 1), (1, 1, 1))
    submanifold(plane, (3, 5), (1, 1))
    strided(volume, (3, 3, 3), (2, 2, 2), (0, 1, 1))
    strided(volume, (2, 2, 2), (2, 2, 2), (0, 0, 0))
    strided(volume, (3, 1, 4), (2, 1, 3), (0, 0, 1))
    strided(volume, (1, 1, 1), (1, 1, 1), (0, 0, 0))
    strided(volume, (1, 1, 1), (2, 2, 2), (0, 0, 0))
    strided(plane, (2, 3), (2, 1), (0, 1))
    transposed(volume, (2, 2, 2), (2, 2, 2))
    transposed(volume, (3, 1, 4), (2, 1, 3))
    transposed(volume, (1, 1, 1), (2, 2, 2))
