"""Applying a function to the features."""

from collections.abc import Callable
from typing import Any

from espalier.compat._unsupported import missing
from espalier.compat.torchsparse.tensor import SparseTensor

get_kernel_offsets = missing("torchsparse.nn.utils.get_kernel_offsets")


def fapply(input: SparseTensor, fn: Callable[..., Any], *args: Any, **kwargs: Any) -> SparseTensor:
    return input.with_feats(fn(input.feats, *args, **kwargs))
