"""spconv's modules that take or give several tensors."""

from collections.abc import Sequence
from typing import Any

import torch

from espalier.compat.spconv.pytorch.core import SparseConvTensor
from espalier.compat.spconv.pytorch.functional import sparse_add
from espalier.compat.spconv.pytorch.modules import SparseModule

__all__ = ["AddTable", "AddTableMisaligned", "ConcatTable", "JoinTable"]


def _aligned_features(tensors: Sequence[SparseConvTensor]) -> list[Any]:
    first = tensors[0]
    for each in tensors:
        same_rows = each.indices is first.indices or torch.equal(each.indices, first.indices)
        if not same_rows or list(each.spatial_shape) != list(first.spatial_shape):
            raise ValueError(
                "the tensors must have the same indices; AddTableMisaligned adds others"
            )
    return [each.features for each in tensors]


class _Table(SparseModule):
    def input_spatial_size(self, out_size: Any) -> Any:
        return out_size


class JoinTable(_Table):
    def forward(self, input: Sequence[SparseConvTensor]) -> SparseConvTensor:
        return input[0].replace_feature(torch.cat(_aligned_features(input), 1))


class AddTable(_Table):
    def forward(self, input: Sequence[SparseConvTensor]) -> SparseConvTensor:
        first, *others = _aligned_features(input)
        return input[0].replace_feature(sum(others, first))


class AddTableMisaligned(_Table):
    def forward(self, input: Sequence[SparseConvTensor]) -> SparseConvTensor:
        return sparse_add(*input)


class ConcatTable(_Table):
    def add(self, module: Any) -> "ConcatTable":
        self.add_module(str(len(self._modules)), module)
        return self

    def forward(self, input: SparseConvTensor) -> list[Any]:
        return [module(input) for module in self._modules.values()]
