"""A coordinate tensor of another library, with the coordinate set that holds its maps."""

import operator
from collections.abc import Sequence
from typing import Any

import torch

import espalier._native as ops
from espalier.compat._unsupported import refuse


def per_axis(value: Any, axes: int) -> list[int]:
    """One integer, or one for each axis."""
    values = value.tolist() if hasattr(value, "tolist") else value
    sizes = (
        [operator.index(each) for each in values]
        if isinstance(values, Sequence)
        else [values] * axes
    )
    if len(sizes) != axes:
        raise ValueError(f"expected one integer or {axes}, but got {value}")
    return sizes


def in_3d(sizes: Sequence[int], fill: int) -> tuple[int, ...]:
    """Fewer than three axes are the last ones of a flat volume."""
    if len(sizes) > 3:
        refuse(f"a tensor with {len(sizes)} spatial axes", "it may have 1, 2 or 3")
    return (fill,) * (3 - len(sizes)) + tuple(sizes)


class Rows:
    """`coords` is [N, 1 + axes]. It may be changed in place, so `describes` must vouch for it."""

    def __init__(
        self, coords: Any, grid: Sequence[int] | None, items: int | None, voxels: Any = None
    ) -> None:
        self.coords, self.items = coords, items
        self.grid = None if grid is None else list(grid)
        # An inference tensor counts no writes, so its values are compared.
        self._stamp = coords.clone() if coords.is_inference() else coords._version
        if voxels is not None:
            self.placement = ops.RowPlacement(voxels)
            return
        if coords.ndim != 2 or coords.shape[1] < 2:
            raise ops.Error(f"coords: the shape must be [N, 1 + axes], but is {list(coords.shape)}")
        flat = in_3d([1] * (coords.shape[1] - 1), 0).count(0)
        if flat:
            coords = torch.cat(
                [coords[:, :1], coords.new_zeros(len(coords), flat), coords[:, 1:]], 1
            )
        self.placement = ops.RowPlacement(
            coords, grid=self.grid and in_3d(self.grid, 1), items=items
        )

    @staticmethod
    def of_result(result: Any, axes: int, items: int | None) -> "Rows":
        """The rows of a sparse tensor whose voxels an op has made."""
        with torch.inference_mode(False):
            coords = result.coords
            if axes < 3:
                coords = torch.cat([coords[:, :1], coords[:, -axes:]], 1)
        return Rows(coords, result.grid and result.grid[-axes:], items, result.coordinate_set)

    def has(self, coords: Any) -> bool:
        if coords is not self.coords:
            return False
        return bool(
            torch.equal(coords, self._stamp)
            if coords.is_inference()
            else coords._version == self._stamp
        )

    def describes(self, coords: Any, grid: Sequence[int] | None, items: int | None) -> bool:
        return self.grid == (grid and list(grid)) and self.items == items and self.has(coords)

    def __deepcopy__(self, memo: Any) -> "Rows":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Rows, (self.coords, self.grid, self.items)

    def placed(self, feats: Any, coords: Any) -> Any:
        """A sparse tensor on these voxels, from features at `coords`. Any that is absent gets 0."""
        if self.has(coords) or torch.equal(coords, self.coords):
            return self.placement.gather(feats, "first")
        given = Rows(coords, self.grid, self.items).placement.gather(feats, "first")
        return given.reindex(self.placement.set)

    def transposed(self, x: Any, weight: Any, bias: Any) -> Any:
        """`inverse_conv` of a tensor that was made from these rows, with a row for each."""
        return self.placement.spread(ops.inverse_conv(x, weight, bias))


def to_dense(feats: Any, rows: Rows, shape: Sequence[int], channels_first: bool) -> Any:
    """`shape` is (items, sizes…). Of several rows at one voxel, the first is taken."""
    if rows.placement.has_duplicates:
        numbers = torch.arange(len(feats), device=feats.device)[:, None]
        first = (rows.placement.spread(rows.placement.gather(numbers, "first")).torch() == numbers)[
            :, 0
        ]
        return scatter(feats[first], rows.coords[first], shape, channels_first)
    return scatter(feats, rows.coords, shape, channels_first)


def scatter(feats: Any, coords: Any, shape: Sequence[int], channels_first: bool) -> Any:
    items, *sizes = shape
    places = coords.to(feats.device).long().unbind(1)
    if not channels_first:
        return feats.new_zeros(*shape, feats.shape[1]).index_put_(places, feats)
    dense = feats.new_zeros(items, feats.shape[1], *sizes)
    dense[(places[0], slice(None), *places[1:])] = feats
    return dense
