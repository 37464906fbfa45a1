"""The block of spconv_block.py, ported to Espalier's Python package."""

from typing import Any

import espalier as es
from torch import nn


class PortedBlock(nn.Module):  # type: ignore[misc]
    def __init__(self, c: int) -> None:
        super().__init__()
        self.conv = es.nn.SparseConv3d(c, c, 3)
        self.norm = es.nn.SparseBatchNorm(c)
        self.down = es.nn.SparseConv3d(c, 2 * c, 3, stride=2, padding=1)
        self.up = es.nn.SparseInverseConv3d(2 * c, c, 3)

    def forward(self, x: es.SparseTensor) -> Any:
        h = es.relu(self.norm(self.conv(x)))
        return h + self.up(self.down(h))
