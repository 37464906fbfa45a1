"""The sizes of results. spconv's own index pairs and kernels have no counterpart here."""

from collections.abc import Sequence

from espalier.compat._unsupported import missing_names
from espalier.compat.spconv.core import ConvAlgo as ConvAlgo

Sizes = Sequence[int]


def get_conv_output_size(
    input_size: Sizes, kernel_size: Sizes, stride: Sizes, padding: Sizes, dilation: Sizes
) -> list[int]:
    axes = zip(input_size, kernel_size, stride, padding, dilation, strict=True)
    return [(size + 2 * p - d * (k - 1) - 1) // s + 1 for size, k, s, p, d in axes]


def get_deconv_output_size(
    input_size: Sizes,
    kernel_size: Sizes,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    output_padding: Sizes,
) -> list[int]:
    axes = zip(input_size, kernel_size, stride, padding, dilation, output_padding, strict=True)
    return [(size - 1) * s - 2 * p + d * (k - 1) + 1 + extra for size, k, s, p, d, extra in axes]


globals().update(
    missing_names(
        __name__,
        """get_indice_pairs get_indice_pairs_implicit_gemm indice_conv indice_conv_backward
        implicit_gemm implicit_gemm_backward indice_maxpool indice_maxpool_backward""",
    )
)
