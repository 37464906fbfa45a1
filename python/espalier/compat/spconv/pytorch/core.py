"""spconv's tensor."""

import copy
import math
from dataclasses import dataclass
from typing import Any

import torch

from espalier._untraced import untraced
from espalier.compat._rows import Rows, per_axis, scatter, to_dense


@dataclass(frozen=True)
class IndiceData:
    """What a layer leaves under its `indice_key`."""

    before: Rows
    after: Rows
    is_subm: bool
    transposed: bool
    ksize: list[int]
    stride: list[int]
    padding: list[int]
    dilation: list[int]

    indices = property(lambda self: self.before.coords)
    out_indices = property(lambda self: self.after.coords)
    spatial_shape = property(lambda self: self.before.grid)
    out_spatial_shape = property(lambda self: self.after.grid)


ImplicitGemmIndiceData = IndiceData


class IndiceDict(dict[Any, Any]):
    """It also carries the rows of the tensor that a layer made, with their maps.

    So they last as long as spconv's index pairs do, and reach a tensor that is made from this one's
    parts. Layers on the same voxels share maps whatever their keys are.
    """

    def __init__(self, entries: Any = (), rows: Rows | None = None) -> None:
        super().__init__(entries)
        self.rows = rows

    def copy(self) -> "IndiceDict":
        return IndiceDict(self, self.rows)


def expand_nd(ndim: int, val: Any) -> list[int]:
    return per_axis(val, ndim)


def scatter_nd(indices: Any, updates: Any, shape: Any) -> Any:
    places = indices.reshape(-1, indices.shape[-1]).long().unbind(1)
    rows = updates.reshape(len(places[0]), *shape[len(places) :])
    return updates.new_zeros(shape).index_put_(places, rows)


class SparseConvTensor:
    """Features [N, C] at `indices`, int32 [N, 1 + axes]. Rows may be in any order, and repeat."""

    def __init__(
        self,
        features: Any,
        indices: Any,
        spatial_shape: Any,
        batch_size: int,
        grid: Any = None,
        voxel_num: Any = None,
        indice_dict: dict[Any, Any] | None = None,
        benchmark: bool = False,
        permanent_thrust_allocator: bool = False,
        enable_timer: bool = False,
        force_algo: Any = None,
    ) -> None:
        if features.ndim != 2 or indices.ndim != 2 or len(spatial_shape) != indices.shape[1] - 1:
            raise ValueError(
                f"features must be [N, C] and indices [N, {1 + len(spatial_shape)}],"
                f" but they are {list(features.shape)} and {list(indices.shape)}"
            )
        self._features, self.indices = features, indices
        self.spatial_shape = [int(size) for size in spatial_shape]
        self.batch_size = batch_size
        self.indice_dict = {} if indice_dict is None else indice_dict
        # Programs copy these from one tensor to another. Nothing reads them.
        self.grid, self.voxel_num, self.benchmark, self.force_algo = (
            grid,
            voxel_num,
            benchmark,
            force_algo,
        )
        self.benchmark_record: dict[str, Any] = {}
        self.thrust_allocator = self._timer = self.int8_scale = None

    @property
    def features(self) -> Any:
        return self._features

    @features.setter
    def features(self, features: Any) -> None:
        self._features = features

    @property
    def is_quantized(self) -> bool:
        return bool(self.features.is_quantized)

    @property
    def spatial_size(self) -> int:
        return math.prod(self.spatial_shape)

    @classmethod
    def from_dense(cls, x: Any) -> "SparseConvTensor":
        """The cells of [B, sizes…, C] at which any channel is not zero."""
        present = (x != 0).any(-1)
        return cls(x[present], present.nonzero().int(), x.shape[1:-1], x.shape[0])

    def shadow_copy(self) -> "SparseConvTensor":
        return copy.copy(self)

    def replace_feature(self, feature: Any) -> "SparseConvTensor":
        result = object.__new__(type(self))
        result.__dict__.update(self.__dict__, _features=feature)
        return result

    def select_by_index(self, valid_indices: Any) -> "SparseConvTensor":
        result = self.replace_feature(self.features[valid_indices])
        result.indices, result.indice_dict = self.indices[valid_indices], {}
        return result

    def minus(self) -> "SparseConvTensor":
        return self.replace_feature(-self.features)

    def find_indice_pair(self, key: Any) -> Any:
        return None if key is None else self.indice_dict.get(key)

    @untraced
    def dense(self, channels_first: bool = True) -> Any:
        shape = [int(self.batch_size), *map(int, self.spatial_shape)]
        if len(self.spatial_shape) > 3:
            return scatter(self.features, self.indices, shape, channels_first)
        return to_dense(self.features, self.rows(), shape, channels_first)

    def __add__(self, other: Any) -> "SparseConvTensor":
        return self.replace_feature(
            self.features + (other if torch.is_tensor(other) else other.features)
        )

    __radd__ = __add__

    def __repr__(self) -> str:
        return f"SparseConvTensor[shape={self.features.shape}]"

    # spconv's tensor has neither of these.

    def rows(self) -> Rows:
        """The coordinate set of `indices`: the one that a layer left, unless they have changed."""
        wanted = self.indices, [int(size) for size in self.spatial_shape], int(self.batch_size)
        known: Rows | None = getattr(self.indice_dict, "rows", None)
        return known if known is not None and known.describes(*wanted) else Rows(*wanted)

    def on_rows(
        self, features: Any, rows: Rows, key: Any = None, data: Any = None
    ) -> "SparseConvTensor":
        """A layer's result."""
        result = self.replace_feature(features)
        result.indices, result.spatial_shape = rows.coords, list(rows.grid or ())
        result.indice_dict = IndiceDict(self.indice_dict, rows)
        if key is not None:
            result.indice_dict[key] = data
        return result
