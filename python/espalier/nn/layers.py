"""Linear layers, norms and activations. They take any kind of tensor, and keep its dtype."""

from typing import Any

import torch
from torch import nn

import espalier._native as ops
from espalier.nn._base import Module, apply_batch_norm

__all__ = [
    "SparseActivation",
    "SparseBatchNorm",
    "SparseGELU",
    "SparseGroupNorm",
    "SparseGroupNorm32",
    "SparseLayerNorm",
    "SparseLayerNorm32",
    "SparseLinear",
    "SparseMultiHeadRMSNorm",
    "SparseReLU",
    "SparseSiLU",
]


class SparseLinear(nn.Linear):  # type: ignore[misc]
    """`linear` on each row."""

    def forward(self, input: Any) -> Any:
        return ops.linear(input, self.weight, self.bias)


class SparseLayerNorm(nn.LayerNorm):  # type: ignore[misc]
    """`layer_norm` over the channels of each row. It computes in float32."""

    def forward(self, input: Any) -> Any:
        return ops.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps).to(
            input.dtype
        )


class SparseGroupNorm(nn.GroupNorm):  # type: ignore[misc]
    """`group_norm`: each group of channels is normalised over each item's rows, in float32."""

    def forward(self, input: Any) -> Any:
        return ops.group_norm(input, self.num_groups, self.weight, self.bias, self.eps).to(
            input.dtype
        )


SparseLayerNorm32, SparseGroupNorm32 = SparseLayerNorm, SparseGroupNorm


class SparseBatchNorm(nn.BatchNorm1d):  # type: ignore[misc]
    """`batch_norm` over all rows. In training it evaluates its input."""

    def forward(self, input: Any) -> Any:
        return apply_batch_norm(self, input)


class SparseMultiHeadRMSNorm(Module):
    """An RMS norm of each head of […, heads, dim], with a gain for each head."""

    def __init__(self, dim: int, heads: int) -> None:
        super().__init__()
        self.gamma = nn.Parameter(torch.ones(heads, dim))

    def forward(self, x: Any) -> Any:
        if tuple(x.shape[-2:]) != tuple(self.gamma.shape):
            expected = tuple(self.gamma.shape)
            raise ops.Error(
                f"SparseMultiHeadRMSNorm: the input must end in {expected}, but is {x.shape}"
            )
        # This eps keeps a head's L2 norm at 1e-12 or more, as PyTorch's `normalize` does.
        return (ops.rms_norm(x, eps=1e-24 / self.gamma.shape[1]) * self.gamma).to(x.dtype)


class SparseReLU(nn.ReLU):  # type: ignore[misc]
    """`relu`. It never works in place."""

    def forward(self, input: Any) -> Any:
        return ops.relu(input)


class SparseSiLU(nn.SiLU):  # type: ignore[misc]
    """`silu`. It never works in place."""

    def forward(self, input: Any) -> Any:
        return ops.silu(input)


class SparseGELU(nn.GELU):  # type: ignore[misc]
    """`gelu`."""

    def forward(self, input: Any) -> Any:
        return ops.gelu(input, approximate=self.approximate)


class SparseActivation(Module):
    """Evaluates the features, and applies any PyTorch module to them."""

    def __init__(self, activation: Any) -> None:
        super().__init__()
        self.activation = activation

    def forward(self, input: Any) -> Any:
        return input.replace(self.activation(input.feats))
