"""The interface of FlexGEMM: its convolutions and `grid_sample_3d`."""

from espalier.compat.flex_gemm import ops as ops
