"""FlexGEMM's sampling of voxels at points."""

from collections.abc import Sequence
from typing import Any

import espalier._native as ops
from espalier._untraced import untraced
from espalier.compat._rows import Rows

_MODES: dict[str, Any] = {"trilinear": "renormalize", "nearest": "nearest"}


def set_hashmap_ratio(ratio: float) -> None:
    """Does nothing: Espalier sizes its own tables."""


@untraced
def grid_sample_3d(
    feats: Any, coords: Any, shape: Sequence[int], grid: Any, mode: str = "trilinear"
) -> Any:
    """The features at `grid`, [B, L, 3], as [B, L, C]. Voxel i is centred on i + 0.5."""
    if mode not in _MODES or grid.ndim != 3 or grid.shape[2] != 3:
        raise ValueError(
            f"the mode must be in {list(_MODES)} and the grid [B, L, 3],"
            f" but they are {mode!r} and {list(grid.shape)}"
        )
    items, length, _ = grid.shape
    x = Rows(coords, [int(size) for size in shape[-3:]], None).placement.gather(feats, "first")
    points = ops.VarLenTensor(grid.detach().reshape(-1, 3).float(), [length] * items)
    return (
        ops.sample(x, points, _MODES[mode])
        .lazy_feats.reshape(items, length, feats.shape[1])
        .torch()
    )


grid_sample_3d_torch = grid_sample_3d
