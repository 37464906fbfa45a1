"""torchsparse's tensors."""

import copy
from typing import Any

from espalier._untraced import untraced
from espalier.compat._rows import Rows, to_dense
from espalier.compat.torchsparse.utils import make_ntuple
from espalier.compat.torchsparse.utils.tensor_cache import TensorCache


def set_allow_negative_coordinates(allow_negative_coordinates: bool) -> None:
    """Does nothing: they are always allowed."""


def get_allow_negative_coordinates() -> bool:
    return True


def _alias(name: str) -> Any:
    return property(
        lambda self: getattr(self, name), lambda self, value: setattr(self, name, value)
    )


class SparseTensor:
    """Features at coordinates. Rows may be in any order, and may repeat. `to` works in place."""

    F, C = _alias("feats"), _alias("coords")

    def __init__(self, feats: Any, coords: Any, stride: Any = 1, spatial_range: Any = None) -> None:
        self.feats, self.coords, self.stride = feats, coords, make_ntuple(stride, 3)
        self.spatial_range = (
            None if spatial_range is None else make_ntuple(spatial_range, len(spatial_range))
        )
        self._caches = TensorCache()

    @property
    def s(self) -> tuple[int, ...]:
        return self.stride

    @s.setter
    def s(self, stride: Any) -> None:
        self.stride = make_ntuple(stride, 3)

    def to(self, device: Any, non_blocking: bool = True) -> "SparseTensor":
        # A copy to the host must have finished before the host reads it.
        self.feats = self.feats.to(device, non_blocking=non_blocking and not self.feats.is_cuda)
        self.coords = self.coords.to(
            self.feats.device, non_blocking=non_blocking and not self.coords.is_cuda
        )
        return self

    def cpu(self) -> "SparseTensor":
        return self.to("cpu", False)

    def cuda(self) -> "SparseTensor":
        return self.to("cuda", False)

    def half(self) -> "SparseTensor":
        self.feats = self.feats.half()
        return self

    def detach(self) -> "SparseTensor":
        self.feats = self.feats.detach()
        return self

    @untraced
    def dense(self) -> Any:
        """[B, X, Y, Z, C]. It needs a `spatial_range`."""
        if self.spatial_range is None:
            raise ValueError("dense: the tensor has no spatial_range")
        rows = Rows(self.coords, self.spatial_range[1:], self.spatial_range[0])
        return to_dense(self.feats, rows, self.spatial_range, channels_first=False)

    def __add__(self, other: "SparseTensor") -> "SparseTensor":
        return self.with_feats(self.feats + other.feats)

    def with_feats(self, feats: Any) -> "SparseTensor":
        """The same rows, with their caches. torchsparse's tensor has no such method."""
        result = copy.copy(self)
        result.feats = feats
        return result


class PointTensor:
    """Features at real positions, as point-voxel networks keep them."""

    def __init__(self, feats: Any, coords: Any, idx_query: Any = None, weights: Any = None) -> None:
        self.F, self.C = feats, coords
        self.idx_query = {} if idx_query is None else idx_query
        self.weights = {} if weights is None else weights
        self.additional_features: dict[str, Any] = {"idx_query": {}, "counts": {}}

    def to(self, device: Any, non_blocking: bool = True) -> "PointTensor":
        self.F, self.C = self.F.to(device), self.C.to(device)
        return self

    def cuda(self) -> "PointTensor":
        return self.to("cuda")

    def detach(self) -> "PointTensor":
        self.F, self.C = self.F.detach(), self.C.detach()
        return self

    def __add__(self, other: "PointTensor") -> "PointTensor":
        result = copy.copy(self)
        result.F = self.F + other.F
        return result
