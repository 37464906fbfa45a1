"""spconv's pools. They reduce the voxels that are present."""

from typing import Any, Literal

import espalier._native as ops
from espalier._untraced import untraced
from espalier.compat._rows import in_3d
from espalier.compat.spconv.pytorch._layer import WindowLayer
from espalier.compat.spconv.pytorch.core import SparseConvTensor
from espalier.compat.spconv.pytorch.modules import SparseModule

__all__ = [
    "SparseAvgPool1d",
    "SparseAvgPool2d",
    "SparseAvgPool3d",
    "SparseGlobalAvgPool",
    "SparseGlobalMaxPool",
    "SparseMaxPool1d",
    "SparseMaxPool2d",
    "SparseMaxPool3d",
    "SparseMaxPool4d",
]


class _Pool(WindowLayer):
    reduction: Literal["mean", "max"]

    def __init__(
        self,
        ndim: int,
        kernel_size: Any = 3,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        indice_key: Any = None,
        subm: bool = False,
        algo: Any = None,
        record_voxel_count: bool = False,
        name: str | None = None,
    ) -> None:
        window = kernel_size, kernel_size if stride is None else stride, padding, dilation
        super().__init__(ndim, window, indice_key, subm, algo, record_voxel_count, name)

    def lazy(self, input: SparseConvTensor) -> SparseConvTensor:
        self._check_input(input)
        rows, kernel = input.rows(), in_3d(self.kernel_size, 1)
        pool = ops.max_pool if self.reduction == "max" else ops.avg_pool
        x = rows.placement.gather(input.features, self.reduction)
        if not self.subm:
            return self._on_new_voxels(input, rows, pool(x, kernel, *self._window()))
        dilation = in_3d(self.dilation, 1)
        padding = [size // 2 * step for size, step in zip(kernel, dilation, strict=True)]
        pooled = pool(x, kernel, 1, padding, dilation).reindex(rows.placement.set)
        return input.on_rows(rows.placement.spread(pooled), rows)


class SparseMaxPool(_Pool):
    reduction = "max"


class SparseAvgPool(_Pool):
    reduction = "mean"


def _with_axes(base: type[_Pool], axes: int) -> Any:
    def __init__(
        self: Any,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        dilation: Any = 1,
        indice_key: Any = None,
        algo: Any = None,
        **options: Any,
    ) -> None:
        base.__init__(
            self, axes, kernel_size, stride, padding, dilation, indice_key, algo=algo, **options
        )

    return type(f"{base.__name__}{axes}d", (base,), {"__module__": __name__, "__init__": __init__})


SparseMaxPool1d, SparseMaxPool2d, SparseMaxPool3d, SparseMaxPool4d = (
    _with_axes(SparseMaxPool, n) for n in (1, 2, 3, 4)
)
SparseAvgPool1d, SparseAvgPool2d, SparseAvgPool3d = (
    _with_axes(SparseAvgPool, n) for n in (1, 2, 3)
)


class SparseGlobalMaxOrAvgPool(SparseModule):
    """Reduces each item's rows, to [B, C]. An empty item gives zeros."""

    def __init__(self, is_mean: bool, name: str | None = None) -> None:
        super().__init__(name)
        self.is_mean = is_mean

    @untraced
    def forward(self, input: SparseConvTensor) -> Any:
        reduction: Any = "mean" if self.is_mean else "max"
        return ops.scatter_reduce(
            input.features, input.indices[:, 0], int(input.batch_size), reduction
        ).torch()


class SparseGlobalAvgPool(SparseGlobalMaxOrAvgPool):
    def __init__(self, name: str | None = None) -> None:
        super().__init__(True, name)


class SparseGlobalMaxPool(SparseGlobalMaxOrAvgPool):
    def __init__(self, name: str | None = None) -> None:
        super().__init__(False, name)
