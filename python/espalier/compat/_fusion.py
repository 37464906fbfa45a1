"""PyTorch's norms and activations as lazy ops, so that they can join a convolution's statement."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.nn.modules import module as global_hooks

import espalier._native as ops
from espalier.nn._base import apply_batch_norm

LazyForm = Callable[[Any, Any], Any]

_HOOKS = "_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks"
_FORMS: dict[type, LazyForm] = {
    nn.BatchNorm1d: apply_batch_norm,
    nn.LayerNorm: lambda norm, x: ops.layer_norm(
        x, norm.normalized_shape, norm.weight, norm.bias, norm.eps
    ).to(x.dtype),
    nn.Identity: lambda _, x: x,
    nn.ReLU: lambda _, x: ops.relu(x),
    nn.LeakyReLU: lambda layer, x: ops.leaky_relu(x, layer.negative_slope),
    nn.ELU: lambda layer, x: ops.elu(x, layer.alpha),
    nn.GELU: lambda layer, x: ops.gelu(x, approximate=layer.approximate),
    nn.SiLU: lambda _, x: ops.silu(x),
    nn.Sigmoid: lambda _, x: ops.sigmoid(x),
    nn.Tanh: lambda _, x: ops.tanh(x),
}


def is_plain(module: Any) -> bool:
    """Whether calling the module would only run its class's `forward`."""
    hooked = any(
        getattr(module, name) or getattr(global_hooks, f"_global{name}") for name in _HOOKS
    )
    return not hooked and "forward" not in vars(module)


def lazy_form(module: Any, x: Any) -> LazyForm | None:
    """What the module does to the features `x`, if we can do just that. A subclass may do more."""
    kind = vars(type(module)).get("fuses_as", type(module))
    # PyTorch has its own answers to a batch of one row, and its own dtypes for norms in autocast.
    special = len(x) < 2 or (kind is nn.LayerNorm and torch._C._is_any_autocast_enabled())
    return _FORMS.get(kind) if not special and is_plain(module) else None
