"""What the tensors of one pass share."""

from typing import Any

from espalier.compat._rows import Rows


class TensorCache:
    def __init__(self) -> None:
        # For each stride, the latest coordinates, with their maps.
        self.rows: dict[tuple[int, ...], Rows] = {}
        # For each strided layer, by its input's stride and its window: the rows before and after.
        self.kmaps: dict[Any, Any] = {}
        # For each stride, the coordinates and their range. Only programs read it.
        self.cmaps: dict[tuple[int, ...], Any] = {}
