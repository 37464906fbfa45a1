"""torchsparse's small tools."""

from typing import Any

from espalier.compat._rows import per_axis


def make_ntuple(x: Any, ndim: int) -> tuple[int, ...]:
    return tuple(per_axis(x, ndim))


def make_divisible(x: int, divisor: int) -> int:
    return -(-x // divisor) * divisor
