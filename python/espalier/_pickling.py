"""Pickling of sparse matrices and scalar ops."""

from collections.abc import Callable
from typing import Any

import espalier._native as native

_INDICES = {
    "coo": ["indices"],
    **dict.fromkeys(("csr", "bsr"), ["crow_indices", "col_indices"]),
    **dict.fromkeys(("csc", "bsc"), ["ccol_indices", "row_indices"]),
}


def restore_matrix(layout: str, *parts: Any) -> Any:
    return getattr(native.SparseMatrix, layout)(*parts)


def reduce_matrix(matrix: Any) -> tuple[Callable[..., Any], tuple[Any, ...]]:
    indices = [getattr(matrix, name)() for name in _INDICES[matrix.layout]]
    return restore_matrix, (matrix.layout, *indices, matrix.values(), matrix.shape)


def restore_scalar_op(*definition: Any) -> Any:
    return native.scalar_op(*definition)
