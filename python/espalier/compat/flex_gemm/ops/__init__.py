"""FlexGEMM's ops."""

from espalier.compat.flex_gemm.ops import grid_sample as grid_sample
from espalier.compat.flex_gemm.ops import spconv as spconv
