"""From points to distinct voxels, in NumPy."""

from typing import Any

import numpy as np


def ravel_hash(x: Any) -> Any:
    """Each row's place in the rows' bounding box."""
    cells = x - x.min(0)
    return np.ravel_multi_index(cells.T, cells.max(0) + 1).astype(np.uint64)


def sparse_quantize(
    coords: Any, voxel_size: Any = 1, *, return_index: bool = False, return_inverse: bool = False
) -> Any:
    """The sorted int32 voxels; if asked, with each voxel's first point and each point's voxel."""
    cells = np.floor(np.asarray(coords) / np.broadcast_to(voxel_size, 3)).astype(np.int32)
    order = np.lexsort(cells.T[::-1])
    starts = np.ones(len(cells), bool)
    starts[1:] = np.diff(cells[order], axis=0).any(1)
    first, inverse = order[starts], np.empty_like(order)
    inverse[order] = starts.cumsum() - 1
    results = [cells[first], *[first] * return_index, *[inverse] * return_inverse]
    return results if len(results) > 1 else results[0]
