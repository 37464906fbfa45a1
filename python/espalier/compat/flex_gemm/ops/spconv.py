"""FlexGEMM's convolutions. A weight is [Co, Kx, Ky, Kz, Ci], and a shape (B, C, X, Y, Z)."""

from collections.abc import Sequence
from typing import Any

import torch

import espalier._native as ops
from espalier._untraced import untraced
from espalier.compat._rows import Rows


class Algorithm:
    EXPLICIT_GEMM = "explicit_gemm"
    IMPLICIT_GEMM = "implicit_gemm"
    IMPLICIT_GEMM_SPLITK = "implicit_gemm_splitk"
    MASKED_IMPLICIT_GEMM = "masked_implicit_gemm"
    MASKED_IMPLICIT_GEMM_SPLITK = "masked_implicit_gemm_splitk"


def set_algorithm(algorithm: str) -> None:
    """Does nothing: Espalier makes its own choice."""


def set_hashmap_ratio(ratio: float) -> None:
    """Does nothing: Espalier sizes its own tables."""


def _rows(coords: Any, shape: Sequence[int], cache: Rows | None) -> Rows:
    """A cache of other coordinates is not used."""
    grid, items = [int(size) for size in shape[-3:]], int(shape[0])
    usable = cache is not None and cache.describes(cache.coords, grid, items)
    if (
        usable
        and cache is not None
        and (coords is cache.coords or torch.equal(coords, cache.coords))
    ):
        return cache
    return Rows(coords, grid, items)


@untraced
def sparse_submanifold_conv3d(
    feats: Any,
    coords: Any,
    shape: Sequence[int],
    weight: Any,
    bias: Any = None,
    neighbor_cache: Rows | None = None,
    dilation: Sequence[int] = (1, 1, 1),
) -> tuple[Any, Rows]:
    """Gives the features, and a cache that holds the maps for a later call."""
    rows = _rows(coords, shape, neighbor_cache)
    return rows.placement.subm_conv(feats, weight, bias, dilation).torch(), rows


@untraced
def sparse_conv3d(
    feats: Any,
    coords: Any,
    shape: Sequence[int],
    weight: Any,
    bias: Any = None,
    neighbor_cache: Rows | None = None,
    out_coords: Any = None,
    stride: Sequence[int] = (1, 1, 1),
    padding: Sequence[int] = (0, 0, 0),
    dilation: Sequence[int] = (1, 1, 1),
) -> tuple[Any, Any, Rows]:
    """Gives the features, their coordinates and a cache. `out_coords` may choose the voxels."""
    rows = _rows(coords, shape, neighbor_cache)
    x = rows.placement.gather(feats, "sum")
    if out_coords is None:
        result = ops.conv(x, weight, bias, stride, padding, dilation)
        return result.feats, result.coords, rows
    chosen = Rows(out_coords, None, rows.items).placement
    h = chosen.spread(ops.conv(x, weight, None, stride, padding, dilation).reindex(chosen.set))
    return (h if bias is None else h + ops.cast(bias, h.dtype)).torch(), out_coords, rows
