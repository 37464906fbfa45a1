"""torchsparse's modules."""

import math
from typing import Any

import torch
from torch import nn

import espalier._native as ops
from espalier._untraced import untraced
from espalier.compat.torchsparse.nn import functional
from espalier.compat.torchsparse.nn.utils import fapply
from espalier.compat.torchsparse.tensor import SparseTensor
from espalier.compat.torchsparse.utils import make_ntuple
from espalier.nn._base import Module

__all__ = [
    "BatchNorm",
    "Conv3d",
    "GlobalAvgPool",
    "GlobalMaxPool",
    "GroupNorm",
    "InstanceNorm",
    "LeakyReLU",
    "ReLU",
    "SiLU",
]


class Conv3d(Module):
    """Submanifold at a stride of 1. If `transposed`, it undoes the strided layer of its window."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any = 3,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        bias: bool = False,
        transposed: bool = False,
        generative: bool = False,
        config: Any = None,
    ) -> None:
        super().__init__()
        self.in_channels, self.out_channels = in_channels, out_channels
        self.kernel_size, self.stride = make_ntuple(kernel_size, 3), make_ntuple(stride, 3)
        # An odd kernel is centred along each axis that has no stride.
        axes = zip(self.kernel_size, self.stride, make_ntuple(padding, 3), strict=True)
        self.padding = tuple(
            size // 2 if size % 2 == step == 1 else given for size, step, given in axes
        )
        self.dilation, self.transposed, self.generative = dilation, transposed, generative
        self.kernel_volume = math.prod(self.kernel_size)
        taps = () if self.kernel_size == self.stride == (1, 1, 1) else (self.kernel_volume,)
        self.kernel = nn.Parameter(torch.empty(*taps, in_channels, out_channels))
        self.register_parameter("bias", nn.Parameter(torch.empty(out_channels)) if bias else None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        bound = (
            (self.out_channels if self.transposed else self.in_channels) * self.kernel_volume
        ) ** -0.5
        for parameter in self.parameters():
            nn.init.uniform_(parameter, -bound, bound)

    def extra_repr(self) -> str:
        window = f"kernel_size={self.kernel_size}, stride={self.stride}"
        return f"{self.in_channels}, {self.out_channels}, {window}"

    def forward(self, input: SparseTensor) -> SparseTensor:
        window = self.stride, self.padding, self.dilation
        return functional.conv3d(
            input,
            self.kernel,
            self.kernel_size,
            self.bias,
            *window,
            None,
            self.transposed,
            self.generative,
        )


class _OnFeats:
    """Makes one of PyTorch's layers take a sparse tensor."""

    def forward(self, input: SparseTensor) -> SparseTensor:
        return fapply(input, super().forward)  # type: ignore[misc]


class BatchNorm(_OnFeats, nn.BatchNorm1d):  # type: ignore[misc]
    pass


class InstanceNorm(_OnFeats, nn.InstanceNorm1d):  # type: ignore[misc]
    pass


class ReLU(_OnFeats, nn.ReLU):  # type: ignore[misc]
    pass


class LeakyReLU(_OnFeats, nn.LeakyReLU):  # type: ignore[misc]
    pass


class SiLU(_OnFeats, nn.SiLU):  # type: ignore[misc]
    pass


class GroupNorm(nn.GroupNorm):  # type: ignore[misc]
    """Normalises each group of channels over each item's rows."""

    @untraced
    def forward(self, input: SparseTensor) -> SparseTensor:
        item = input.coords[:, 0].long()
        order = item.argsort(stable=True)
        x = ops.regroup(ops.index_select(input.feats, order), torch.bincount(item))
        h = ops.group_norm(x, self.num_groups, self.weight, self.bias, self.eps)
        return input.with_feats(ops.index_select(h, order.argsort()).torch())


class GlobalAvgPool(Module):
    def forward(self, input: SparseTensor) -> Any:
        return functional.global_avg_pool(input)


class GlobalMaxPool(Module):
    def forward(self, input: SparseTensor) -> Any:
        return functional.global_max_pool(input)


# So that `torchsparse.nn.modules.conv` and its like can be imported. See _aliases.py.
__path__: list[str] = []
