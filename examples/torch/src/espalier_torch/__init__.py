"""A fused sparse ConvNeXt block, written in C++ with Espalier, as a PyTorch module."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.utils.dlpack import from_dlpack, to_dlpack

from . import _native
from ._native import Error, stats

__all__ = ["ConvNeXtBlock", "Error", "Voxels", "stats"]


def _stream(x: Tensor) -> tuple[int, int]:
    return x.get_device(), torch.cuda.current_stream(x.device).cuda_stream if x.is_cuda else 0


class Voxels:
    """int32 coordinates [N, 4] as (item, x, y, z). It copies them, and keeps their maps."""

    def __init__(self, coords: Tensor) -> None:
        self.set = _native.CoordinateSet(to_dlpack(coords), _stream(coords))


def _run(voxels: Voxels, operands: Sequence[Tensor], needs_grad: Sequence[bool]) -> _native.Pass:
    capsules = [to_dlpack(x.detach()) for x in operands]
    return _native.Pass(voxels.set, capsules, needs_grad, _stream(operands[0]))


class _Fused(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, voxels: Voxels, *operands: Tensor) -> Tensor:
        # The C++ side reads these again later. Saving them makes PyTorch refuse a change meanwhile.
        ctx.save_for_backward(*operands)
        ctx.voxels, ctx.saved = voxels, _run(voxels, operands, ctx.needs_input_grad[1:])
        return from_dlpack(ctx.saved.result(_stream(operands[0])))

    @staticmethod
    @once_differentiable  # type: ignore[untyped-decorator]
    def backward(ctx: Any, of_result: Tensor) -> tuple[Tensor | None, ...]:
        operands = ctx.saved_tensors
        # The first backward pass frees the activations. With retain_graph, the next recomputes.
        saved = ctx.saved or _run(ctx.voxels, operands, ctx.needs_input_grad[1:])
        ctx.saved = None
        found = iter(saved.gradients(to_dlpack(of_result), _stream(of_result)))
        return tuple(from_dlpack(next(found)) if need else None for need in ctx.needs_input_grad)


class ConvNeXtBlock(nn.Module):  # type: ignore[misc]
    """x + mlp(norm(conv(x))), with the parameter names of TRELLIS.2's SparseConvNeXtBlock3d."""

    def __init__(self, channels: int, mlp_ratio: int = 4) -> None:
        super().__init__()
        hidden, bound = mlp_ratio * channels, (27 * channels) ** -0.5
        weight = torch.empty(channels, 3, 3, 3, channels).uniform_(-bound, bound)
        self.conv = nn.ParameterDict({"weight": weight, "bias": torch.zeros(channels)})
        self.norm = nn.LayerNorm(channels, eps=1e-6)
        self.mlp = nn.Sequential(
            nn.Linear(channels, hidden), nn.SiLU(), nn.Linear(hidden, channels)
        )

    def forward(self, feats: Tensor, voxels: Voxels) -> Tensor:
        layers = self.conv, self.norm, self.mlp[0], self.mlp[2]
        operands = [feats, *(x for layer in layers for x in (layer.weight, layer.bias))]
        if torch.is_grad_enabled():
            return _Fused.apply(voxels, *operands)
        return from_dlpack(_run(voxels, operands, [False] * len(operands)).result(_stream(feats)))
