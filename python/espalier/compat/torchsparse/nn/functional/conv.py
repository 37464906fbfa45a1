"""torchsparse 2.1's convolution, in its default modes."""

import math
from typing import Any

import espalier._native as ops
from espalier._untraced import untraced
from espalier.compat._rows import Rows
from espalier.compat._unsupported import refuse
from espalier.compat.torchsparse.nn.functional import conv_config
from espalier.compat.torchsparse.tensor import SparseTensor
from espalier.compat.torchsparse.utils import make_ntuple


@untraced
def conv3d(
    input: SparseTensor,
    weight: Any,
    kernel_size: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    config: Any = None,
    transposed: bool = False,
    generative: bool = False,
    training: bool = False,
) -> SparseTensor:
    """`weight` is [taps, Ci, Co], or [Ci, Co] for one tap at a stride of 1."""
    kernel, stride, padding, dilation = (
        make_ntuple(each, 3) for each in (kernel_size, stride, padding, dilation)
    )
    if generative:
        refuse("torchsparse's generative convolution", "espalier.conv_transpose creates voxels")
    if kernel == stride == (1, 1, 1):
        h = ops.matmul(input.feats, weight)
        return input.with_feats((h if bias is None else h + ops.cast(bias, h.dtype)).torch())
    if stride == (1, 1, 1):
        if transposed or math.prod(kernel) % 2 == 0:
            refuse("a transposed or even torchsparse kernel at a stride of 1")
        return input.with_feats(
            _rows(input)
            .placement.subm_conv(input.feats, _arranged(weight, kernel), bias, dilation)
            .torch()
        )
    conv_config.check_strided(config, kernel, padding, transposed)
    if transposed:
        return _step_up(input, _arranged(weight, kernel), bias, kernel, stride)
    return _step_down(input, _arranged(weight, kernel), bias, kernel, stride, padding, dilation)


def _arranged(weight: Any, kernel: tuple[int, ...]) -> Any:
    """[Co, Kx, Ky, Kz, Ci]. In a list of taps x turns fastest, unless their number is even."""
    if math.prod(kernel) % 2 == 0:
        return ops.reshape(weight, *kernel, *weight.shape[1:]).permute(4, 0, 1, 2, 3)
    return ops.reshape(weight, *kernel[::-1], *weight.shape[1:]).permute(4, 2, 1, 0, 3)


def _rows(input: SparseTensor) -> Rows:
    rows = input._caches.rows.get(input.stride)
    if rows is None or not rows.has(input.coords):
        rows = input._caches.rows[input.stride] = Rows(input.coords, _grid(input), None)
        input._caches.cmaps.setdefault(input.stride, (input.coords, input.spatial_range))
    return rows


def _grid(input: SparseTensor) -> list[int] | None:
    """What a strided layer clips to: the declared range, or else the batch's extent."""
    if input.spatial_range is not None:
        return list(input.spatial_range[1:])
    cells = input.coords[:, 1:]
    return (cells.amax(0) + 1).tolist() if len(cells) > 0 and cells.min() >= 0 else None


def _result(
    input: SparseTensor, feats: Any, rows: Rows, stride: tuple[int, ...], extent: Any
) -> SparseTensor:
    result = SparseTensor(feats, rows.coords, stride, extent)
    result._caches = input._caches
    result._caches.rows[stride] = rows
    result._caches.cmaps.setdefault(stride, (rows.coords, extent))
    return result


def _step_down(
    input: SparseTensor,
    weight: Any,
    bias: Any,
    kernel: tuple[int, ...],
    stride: tuple[int, ...],
    *window: Any,
) -> SparseTensor:
    before = _rows(input)
    if before.grid != (grid := _grid(input)):
        before = Rows(input.coords, grid, None)
    x = ops.conv(before.placement.gather(input.feats, "sum"), weight, bias, stride, *window)
    after = Rows.of_result(x, 3, None)
    input._caches.kmaps[input.stride, kernel, stride] = before, after, input.spatial_range
    extent = input.spatial_range and (input.spatial_range[0], *x.grid)
    return _result(
        input,
        x.feats,
        after,
        tuple(a * b for a, b in zip(input.stride, stride, strict=True)),
        extent,
    )


def _step_up(
    input: SparseTensor, weight: Any, bias: Any, kernel: tuple[int, ...], stride: tuple[int, ...]
) -> SparseTensor:
    finer = tuple(a // b for a, b in zip(input.stride, stride, strict=True))
    if (finer, kernel, stride) not in input._caches.kmaps:
        raise ValueError(
            f"no layer with the kernel {kernel} and the stride {stride} made this tensor"
        )
    before, after, extent = input._caches.kmaps[finer, kernel, stride]
    h = before.transposed(after.placed(input.feats, input.coords), weight, bias)
    return _result(input, h.torch(), before, finer, extent)
