"""What the modules share."""

import math
from typing import Any

import torch
from torch.utils.checkpoint import checkpoint

import espalier._native as ops
from espalier._batch_norm import batch_norm
from espalier._untraced import untraced

Size3 = int | tuple[int, int, int] | list[int]

# The norms within TRELLIS.2's blocks have this.
BLOCK_EPS = 1e-6


class Module(torch.nn.Module):  # type: ignore[misc]
    pass


class Block(Module):
    """A module whose `_forward` builds an expression, which `forward` evaluates."""

    def __init__(self, use_checkpoint: bool) -> None:
        super().__init__()
        self.use_checkpoint = use_checkpoint

    @untraced
    def forward(self, *args: Any, **kwargs: Any) -> Any:
        def run(*inputs: Any) -> Any:
            return ops.eval(self._forward(*inputs, **kwargs))

        if not (self.use_checkpoint and torch.is_grad_enabled()):
            return run(*args)
        ops.eval([each for each in (*args, *kwargs.values()) if isinstance(each, ops.AnyTensor)])
        return checkpoint(run, *args, use_reentrant=False)


def three(size: Size3) -> tuple[int, ...]:
    return (size,) * 3 if isinstance(size, int) else tuple(size)


def zeroed(module: Any) -> Any:
    for parameter in module.parameters():
        torch.nn.init.zeros_(parameter)
    return module


def reset_kernel(weight: Any, bias: Any) -> None:
    """PyTorch's initialisation of a convolution, for a weight whose first axis is the outputs."""
    bound = 1 / math.sqrt(max(math.prod(weight.shape[1:]), 1))
    torch.nn.init.uniform_(weight, -bound, bound)
    if bias is not None:
        torch.nn.init.uniform_(bias, -bound, bound)


def apply_batch_norm(norm: Any, x: Any) -> Any:
    """What a PyTorch batch norm does, lazily."""
    momentum = norm.momentum
    if norm.training and norm.num_batches_tracked is not None and norm.track_running_stats:
        norm.num_batches_tracked.add_(1)
        momentum = 1 / float(norm.num_batches_tracked) if momentum is None else momentum
    tracks = not norm.training or norm.track_running_stats
    mean, variance = (norm.running_mean, norm.running_var) if tracks else (None, None)
    training = norm.training or mean is None
    return batch_norm(x, mean, variance, norm.weight, norm.bias, training, momentum, norm.eps)
