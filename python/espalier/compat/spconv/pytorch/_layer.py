"""What spconv's convolutions and pools share: a window, a key and a lazy result."""

from typing import Any

import torch

from espalier._untraced import untraced
from espalier.compat._rows import Rows, in_3d, per_axis
from espalier.compat._unsupported import refuse
from espalier.compat.spconv.pytorch.core import IndiceData, SparseConvTensor
from espalier.compat.spconv.pytorch.modules import LazyModule

_VOXEL_COUNT = "max_num_voxels_during_training"


class WindowLayer(LazyModule):
    def __init__(
        self,
        ndim: int,
        window: tuple[Any, Any, Any, Any],
        indice_key: Any,
        subm: bool,
        algo: Any,
        record_voxel_count: bool,
        name: str | None,
    ) -> None:
        super().__init__(name)
        self.ndim, self.indice_key, self.subm, self.algo = ndim, indice_key, subm, algo
        self.kernel_size, self.stride, self.padding, self.dilation = (
            per_axis(each, ndim) for each in window
        )
        self.transposed = False
        self.record_voxel_count = record_voxel_count
        if record_voxel_count and not subm:
            self.register_buffer(_VOXEL_COUNT, torch.zeros(1, dtype=torch.int32))

    @untraced
    def forward(self, input: SparseConvTensor) -> SparseConvTensor:
        result = self.lazy(input)
        return result.replace_feature(result.features.torch())

    def get_max_num_voxels(self) -> Any:
        return getattr(self, _VOXEL_COUNT, None)

    def extra_repr(self) -> str:
        return ", ".join(
            f"{name}={getattr(self, name)}"
            for name in ("kernel_size", "stride", "padding", "dilation")
        )

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *rest: Any) -> None:
        if self.get_max_num_voxels() is not None:
            state_dict.setdefault(prefix + _VOXEL_COUNT, torch.zeros(1, dtype=torch.int32))
        super()._load_from_state_dict(state_dict, prefix, *rest)

    def _window(self) -> tuple[Any, Any, Any]:
        """The stride, the padding and the dilation."""
        return in_3d(self.stride, 1), in_3d(self.padding, 0), in_3d(self.dilation, 1)

    def _check_input(self, input: SparseConvTensor) -> None:
        name = type(self).__name__
        if not isinstance(input, SparseConvTensor):
            raise TypeError(
                f"{name}: the input must be a SparseConvTensor, not {type(input).__name__}"
            )
        if self.ndim > 3:
            refuse(f"a {self.ndim}D layer ({name})", "layers may be 1D, 2D or 3D")
        if len(input.spatial_shape) != self.ndim:
            raise ValueError(
                f"{name}: the input needs {self.ndim} axes, not {len(input.spatial_shape)}"
            )
        if input.is_quantized:
            refuse("spconv's int8 quantisation")

    def _data(self, before: Rows, after: Rows) -> IndiceData:
        window = self.kernel_size, self.stride, self.padding, self.dilation
        return IndiceData(before, after, self.subm, self.transposed, *window)

    def _on_new_voxels(
        self, input: SparseConvTensor, before: Rows, result: Any
    ) -> SparseConvTensor:
        if input.find_indice_pair(self.indice_key) is not None:
            raise ValueError(
                f"the indice_key {self.indice_key!r} is in use; only submanifold layers share one"
            )
        after = Rows.of_result(result, self.ndim, before.items)
        if (most := self.get_max_num_voxels()) is not None:
            most.clamp_(min=result.rows)
        return input.on_rows(result.lazy_feats, after, self.indice_key, self._data(before, after))
