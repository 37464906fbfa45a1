"""torchsparse's functions. Its hashing and its point-voxel kernels have no counterpart here."""

from typing import Any, Literal

from torch.nn import functional

import espalier._native as ops
from espalier._untraced import untraced
from espalier.compat._unsupported import missing_names
from espalier.compat.torchsparse.nn.functional.conv import conv3d as conv3d
from espalier.compat.torchsparse.nn.functional.conv_config import *  # noqa: F403
from espalier.compat.torchsparse.nn.utils import fapply
from espalier.compat.torchsparse.tensor import SparseTensor


def relu(input: SparseTensor, inplace: bool = True) -> SparseTensor:
    return fapply(input, functional.relu, inplace=inplace)


def silu(input: SparseTensor, inplace: bool = True) -> SparseTensor:
    return fapply(input, functional.silu, inplace=inplace)


def leaky_relu(
    input: SparseTensor, negative_slope: float = 0.1, inplace: bool = True
) -> SparseTensor:
    return fapply(input, functional.leaky_relu, negative_slope, inplace=inplace)


@untraced
def _pool_items(inputs: SparseTensor, reduction: Literal["mean", "max"]) -> Any:
    item = inputs.coords[:, 0]
    return ops.scatter_reduce(inputs.feats, item, int(item.max()) + 1, reduction).torch()


def global_avg_pool(inputs: SparseTensor) -> Any:
    return _pool_items(inputs, "mean")


def global_max_pool(inputs: SparseTensor) -> Any:
    return _pool_items(inputs, "max")


globals().update(
    missing_names(
        __name__,
        """build_kernel_map calc_ti_weights spcount spcrop spdevoxelize spdownsample sphash
        sphashquery spupsample_generative spvoxelize""",
    )
)
