"""spconv's choices of algorithm. Layers accept any, and Espalier makes its own choice."""

import enum


class ConvAlgo(enum.Enum):
    Native = 0
    MaskImplicitGemm = 1
    MaskSplitImplicitGemm = 2


class AlgoHint(enum.Enum):
    NoHint = 0
    Fowrard = 1  # As spconv spells it.
    BackwardInput = 2
    BackwardWeight = 4
