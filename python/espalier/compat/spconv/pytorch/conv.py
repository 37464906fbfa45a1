"""spconv's convolutions. A weight is [Co, K…, Ci]."""

import math
from typing import Any

import torch
from torch import nn

import espalier._native as ops
from espalier._untraced import untraced
from espalier.compat._rows import in_3d, per_axis
from espalier.compat._unsupported import refuse
from espalier.compat.cumm.tensorview import Activation
from espalier.compat.spconv.pytorch._layer import WindowLayer
from espalier.compat.spconv.pytorch.core import SparseConvTensor
from espalier.compat.spconv.pytorch.core import expand_nd as expand_nd
from espalier.compat.spconv.pytorch.modules import SparseModule as SparseModule
from espalier.nn._base import reset_kernel

__all__ = [
    "SparseConv1d",
    "SparseConv2d",
    "SparseConv3d",
    "SparseConv4d",
    "SparseConvTranspose1d",
    "SparseConvTranspose2d",
    "SparseConvTranspose3d",
    "SparseConvTranspose4d",
    "SparseInverseConv1d",
    "SparseInverseConv2d",
    "SparseInverseConv3d",
    "SparseInverseConv4d",
    "SubMConv1d",
    "SubMConv2d",
    "SubMConv3d",
    "SubMConv4d",
]


class SparseConvolution(WindowLayer):
    """Any of the four kinds. `algo`, `fp32_accum` and `large_kernel_fast_algo` change nothing."""

    def __init__(
        self,
        ndim: int,
        in_channels: int,
        out_channels: int,
        kernel_size: Any = 3,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        bias: bool = True,
        subm: bool = False,
        output_padding: Any = 0,
        transposed: bool = False,
        inverse: bool = False,
        indice_key: Any = None,
        algo: Any = None,
        fp32_accum: bool | None = None,
        record_voxel_count: bool = False,
        act_type: Activation = Activation.None_,
        act_alpha: float = 0,
        act_beta: float = 0,
        large_kernel_fast_algo: bool = False,
        name: str | None = None,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        window = kernel_size, stride, padding, dilation
        super().__init__(
            ndim, window, indice_key, subm, algo, record_voxel_count and not inverse, name
        )
        if groups != 1:
            refuse(
                "a grouped spconv layer",
                "spconv has none, but espalier.nn.SparseConv3d takes groups",
            )
        self.in_channels, self.out_channels, self.groups = in_channels, out_channels, groups
        self.transposed, self.inverse, self.fp32_accum = transposed, inverse, fp32_accum
        self.output_padding = per_axis(output_padding, ndim)
        self.act_type, self.act_alpha, self.act_beta = act_type, act_alpha, act_beta
        self.conv1x1 = math.prod(self.kernel_size) == 1 and (subm or math.prod(self.stride) == 1)
        if self.conv1x1 and not subm and any(self.padding):
            raise ValueError(
                f"a layer with one tap and a stride of 1 takes no padding, but has {padding}"
            )
        self.weight_shape = [out_channels, *self.kernel_size, in_channels]
        self.weight = nn.Parameter(torch.empty(self.weight_shape, device=device, dtype=dtype))
        shift = nn.Parameter(torch.empty(out_channels, device=device, dtype=dtype))
        self.register_parameter("bias", shift if bias else None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        reset_kernel(self.weight, self.bias)

    def is_inverseable(self) -> bool:
        return self.indice_key is not None and not self.subm

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}, {super().extra_repr()}"

    @untraced
    def forward(
        self, input: SparseConvTensor, add_input: SparseConvTensor | None = None
    ) -> SparseConvTensor:
        result = self.lazy(input, add_input)
        return result.replace_feature(result.features.torch())

    def lazy(
        self, input: SparseConvTensor, add_input: SparseConvTensor | None = None
    ) -> SparseConvTensor:
        self._check_input(input)
        if input.features.shape[1] != self.in_channels:
            raise ValueError(f"{self}: the input has {input.features.shape[1]} channels")
        result = self._convolve(input)
        h = result.features if add_input is None else result.features + add_input.features
        if self.act_type is Activation.LeakyReLU:
            h = ops.leaky_relu(h, self.act_alpha)
        elif self.act_type is not Activation.None_:
            h = ops.relu(h) if self.act_type is Activation.ReLU else ops.sigmoid(h)
        return result.replace_feature(h)

    def _convolve(self, input: SparseConvTensor) -> SparseConvTensor:
        if self.conv1x1:
            # spconv reads the memory of such a weight as [Ci, Co], whatever its shape says.
            h = ops.matmul(
                input.features, ops.reshape(self.weight, self.in_channels, self.out_channels)
            )
            return input.replace_feature(
                h if self.bias is None else h + ops.cast(self.bias, h.dtype)
            )
        weight = self.weight
        if self.ndim < 3:
            weight = ops.reshape(
                weight, self.out_channels, *in_3d(self.kernel_size, 1), self.in_channels
            )
        if self.inverse:
            return self._invert(input, weight)
        if self.subm:
            return self._keep_voxels(input, weight)
        rows = input.rows()
        x = rows.placement.gather(input.features, "sum")
        if self.transposed:
            result = ops.conv_transpose(
                x, weight, self.bias, *self._window(), in_3d(self.output_padding, 0)
            )
        else:
            result = ops.conv(x, weight, self.bias, *self._window())
        return self._on_new_voxels(input, rows, result)

    def _keep_voxels(self, input: SparseConvTensor, weight: Any) -> SparseConvTensor:
        """The stride and the padding are ignored, as they are in spconv."""
        if any(size % 2 == 0 for size in self.kernel_size):
            raise ValueError(f"a submanifold kernel must be odd, but is {self.kernel_size}")
        known = input.find_indice_pair(self.indice_key)
        if known is not None and (known.is_subm, known.ksize, known.dilation) != (
            True,
            self.kernel_size,
            self.dilation,
        ):
            raise ValueError(
                f"layers with the indice_key {self.indice_key!r} must be submanifold, with one"
                f" kernel and dilation, but the kernels are {known.ksize} and {self.kernel_size}"
            )
        rows = input.rows()
        h = rows.placement.subm_conv(input.features, weight, self.bias, in_3d(self.dilation, 1))
        return input.on_rows(h, rows, self.indice_key, self._data(rows, rows))

    def _invert(self, input: SparseConvTensor, weight: Any) -> SparseConvTensor:
        known = input.find_indice_pair(self.indice_key)
        if known is None or known.is_subm:
            raise ValueError(
                f"no strided layer or pool with the indice_key {self.indice_key!r} came before"
            )
        if known.ksize != self.kernel_size or known.out_spatial_shape != list(input.spatial_shape):
            raise ValueError(
                f"the layer with the indice_key {self.indice_key!r} had the kernel {known.ksize}"
                f" and gave the shape {known.out_spatial_shape},"
                f" but these are {self.kernel_size} and {input.spatial_shape}"
            )
        x = known.after.placed(input.features, input.indices)
        if not known.transposed:
            return input.on_rows(known.before.transposed(x, weight, self.bias), known.before)
        window = in_3d(known.stride, 1), in_3d(known.padding, 0), in_3d(known.dilation, 1)
        back = known.before.placement
        h = back.spread(ops.conv(x, weight, None, *window).reindex(back.set))
        return input.on_rows(
            h if self.bias is None else h + ops.cast(self.bias, h.dtype), known.before
        )


SparseConvolutionBase = SparseConvolution


class _Sliding(SparseConvolution):
    """A layer whose class says its number of axes and its kind."""

    axes: int
    kind: dict[str, Any] = {}

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        bias: bool = True,
        indice_key: Any = None,
        algo: Any = None,
        fp32_accum: bool | None = None,
        **options: Any,
    ) -> None:
        sizes = in_channels, out_channels, kernel_size, stride, padding, dilation, groups
        options.update(self.kind, indice_key=indice_key, algo=algo, fp32_accum=fp32_accum)
        super().__init__(self.axes, *sizes, bias, **options)


class _Inverse(SparseConvolution):
    """Goes back to the rows that the layer with this `indice_key` took."""

    axes: int

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        indice_key: Any,
        bias: bool = True,
        algo: Any = None,
        fp32_accum: bool | None = None,
        **options: Any,
    ) -> None:
        options.update(
            bias=bias, inverse=True, indice_key=indice_key, algo=algo, fp32_accum=fp32_accum
        )
        super().__init__(self.axes, in_channels, out_channels, kernel_size, **options)


def _family(name: str, base: type, **kind: bool) -> list[Any]:
    """The classes for 1D to 4D."""
    members = {"__module__": __name__, "kind": kind}
    return [type(f"{name}{axes}d", (base,), {**members, "axes": axes}) for axes in range(1, 5)]


SparseConv1d, SparseConv2d, SparseConv3d, SparseConv4d = _family("SparseConv", _Sliding)
SubMConv1d, SubMConv2d, SubMConv3d, SubMConv4d = _family("SubMConv", _Sliding, subm=True)
SparseConvTranspose1d, SparseConvTranspose2d, SparseConvTranspose3d, SparseConvTranspose4d = (
    _family("SparseConvTranspose", _Sliding, transposed=True)
)
SparseInverseConv1d, SparseInverseConv2d, SparseInverseConv3d, SparseInverseConv4d = _family(
    "SparseInverseConv", _Inverse
)
