"""Convolutions and changes of scale. Weights are [Co, Kx, Ky, Kz, Ci / groups]."""

from typing import Any, Literal

import torch
from torch import nn

import espalier._native as ops
from espalier.nn._base import Module, Size3, reset_kernel, three

__all__ = [
    "SparseChannel2Spatial",
    "SparseConv3d",
    "SparseConvTranspose3d",
    "SparseDownsample",
    "SparseInverseConv3d",
    "SparseSpatial2Channel",
    "SparseUpsample",
    "SubMConv3d",
]


class _Convolution(Module):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Size3,
        stride: Size3 = 1,
        dilation: Size3 = 1,
        padding: Size3 | None = None,
        bias: bool = True,
        indice_key: str | None = None,
        groups: int = 1,
    ) -> None:
        """`indice_key` is not used, since maps belong to the coordinates."""
        super().__init__()
        if groups < 1 or in_channels % groups or out_channels % groups:
            raise ValueError(
                f"{groups} groups do not divide {in_channels} and {out_channels} channels"
            )
        self.in_channels, self.out_channels = in_channels, out_channels
        self.kernel_size, self.stride, self.dilation = (
            three(kernel_size),
            three(stride),
            three(dilation),
        )
        self.padding = padding
        self.weight = nn.Parameter(
            torch.empty(out_channels, *self.kernel_size, in_channels // groups)
        )
        self.register_parameter("bias", nn.Parameter(torch.empty(out_channels)) if bias else None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        reset_kernel(self.weight, self.bias)

    def extra_repr(self) -> str:
        window = f"kernel_size={self.kernel_size}, stride={self.stride}"
        return f"{self.in_channels}, {self.out_channels}, {window}"


class SparseConv3d(_Convolution):
    """`subm_conv`, which keeps the voxels. With a stride or a padding it is `conv`."""

    def forward(self, x: Any) -> Any:
        if self.padding is None and self.stride == (1, 1, 1):
            return ops.subm_conv(x, self.weight, self.bias, self.dilation)
        return ops.conv(x, self.weight, self.bias, self.stride, self.padding or 0, self.dilation)


class SubMConv3d(SparseConv3d):
    """`subm_conv`, under spconv's name. It always keeps the voxels."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Size3,
        *,
        dilation: Size3 = 1,
        groups: int = 1,
        bias: bool = True,
        indice_key: str | None = None,
    ) -> None:
        super().__init__(
            in_channels, out_channels, kernel_size, dilation=dilation, bias=bias, groups=groups
        )


class SparseConvTranspose3d(_Convolution):
    """`conv_transpose`, which creates new voxels. The other arguments are `SparseConv3d`'s."""

    def __init__(self, *args: Any, output_padding: Size3 = 0, **options: Any) -> None:
        super().__init__(*args, **options)
        self.output_padding = output_padding

    def forward(self, x: Any) -> Any:
        window = self.stride, self.padding or 0, self.dilation, self.output_padding
        return ops.conv_transpose(x, self.weight, self.bias, *window)


class SparseInverseConv3d(_Convolution):
    """`inverse_conv`, with the stride and the dilation of the layer that made its input."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Size3,
        stride: Size3 = 1,
        dilation: Size3 = 1,
        bias: bool = True,
        indice_key: str | None = None,
        groups: int = 1,
    ) -> None:
        super().__init__(
            in_channels, out_channels, kernel_size, stride, dilation, None, bias, groups=groups
        )

    def forward(self, x: Any) -> Any:
        return ops.inverse_conv(x, self.weight, self.bias)


class _Rescale(Module):
    def __init__(self, factor: Size3 = 2) -> None:
        super().__init__()
        self.factor = factor

    def _mask(self, subdivision: Any) -> tuple[Any, ...]:
        return () if subdivision is None else (subdivision,)


class SparseDownsample(_Rescale):
    """`downsample`, by the mean or the maximum."""

    def __init__(self, factor: Size3 = 2, mode: Literal["mean", "max"] = "mean") -> None:
        super().__init__(factor)
        self.mode = mode

    def forward(self, x: Any) -> Any:
        return ops.downsample(x, self.factor, self.mode)


class SparseUpsample(_Rescale):
    """`upsample`: to the children that a boolean `subdivision` chooses, or that `x` came from."""

    def forward(self, x: Any, subdivision: Any = None) -> Any:
        return ops.upsample(x, self.factor, *self._mask(subdivision))


class SparseSpatial2Channel(_Rescale):
    """`spatial2channel`."""

    def forward(self, x: Any) -> Any:
        return ops.spatial2channel(x, self.factor)


class SparseChannel2Spatial(_Rescale):
    """`channel2spatial`: to the children that `subdivision` chooses, or that `x` came from."""

    def forward(self, x: Any, subdivision: Any = None) -> Any:
        return ops.channel2spatial(x, self.factor, *self._mask(subdivision))
