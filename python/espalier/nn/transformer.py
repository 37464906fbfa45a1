"""Transformer blocks, which normalise before each branch."""

from typing import Any

import torch
from torch import nn

import espalier._native as ops
from espalier.nn._base import BLOCK_EPS, Block, Module, Size3
from espalier.nn.attention import SparseMultiHeadAttention
from espalier.nn.layers import SparseGELU, SparseLayerNorm, SparseLinear, SparseSiLU

__all__ = [
    "ModulatedSparseTransformerBlock",
    "ModulatedSparseTransformerCrossBlock",
    "SparseFeedForwardNet",
    "SparseTransformerBlock",
    "SparseTransformerCrossBlock",
]

# A shift, a scale and a gate, for the self-attention and for the MLP.
_SIGNALS = 6


class SparseFeedForwardNet(Module):
    """Two linear layers, with the tanh form of GELU between them."""

    def __init__(self, channels: int, mlp_ratio: float = 4.0) -> None:
        super().__init__()
        hidden = int(channels * mlp_ratio)
        self.mlp = nn.Sequential(
            SparseLinear(channels, hidden), SparseGELU("tanh"), SparseLinear(hidden, channels)
        )

    def forward(self, x: Any) -> Any:
        return self.mlp(x)


class _Transformer(Block):
    """Self-attention, cross-attention if it has `ctx_channels`, and an MLP."""

    def __init__(
        self,
        channels: int,
        ctx_channels: int | None,
        num_heads: int,
        mlp_ratio: float = 4.0,
        attn_mode: str = "full",
        window_size: Size3 | None = None,
        shift_window: Size3 | None = None,
        use_checkpoint: bool = False,
        use_rope: bool = False,
        *,
        rope_freq: tuple[float, float] = (1.0, 10000.0),
        qk_rms_norm: bool = False,
        qk_rms_norm_cross: bool = False,
        qkv_bias: bool = True,
        ln_affine: bool = False,
    ) -> None:
        super().__init__(use_checkpoint)
        self.norm1, self.norm2 = _norm(channels, ln_affine), _norm(channels, ln_affine)
        attention = SparseMultiHeadAttention(
            *(channels, num_heads, None, "self", attn_mode, window_size, shift_window),
            *(qkv_bias, use_rope, rope_freq, qk_rms_norm),
        )
        if ctx_channels is None:
            self.attn = attention
        else:
            self.norm3, self.self_attn = _norm(channels, ln_affine), attention
            self.cross_attn = SparseMultiHeadAttention(
                channels,
                num_heads,
                ctx_channels,
                "cross",
                qkv_bias=qkv_bias,
                qk_rms_norm=qk_rms_norm_cross,
            )
        self.mlp = SparseFeedForwardNet(channels, mlp_ratio)


class _Modulated(_Transformer):
    """With `share_mod`, `mod` is [items, 6 × channels]. Otherwise it is [items, channels]."""

    def __init__(self, channels: int, *args: Any, share_mod: bool = False, **options: Any) -> None:
        super().__init__(channels, *args, **options)
        self.share_mod = share_mod
        if share_mod:
            self.modulation = nn.Parameter(torch.randn(_SIGNALS * channels) / channels**0.5)
        else:
            self.adaLN_modulation = nn.Sequential(
                SparseSiLU(), SparseLinear(channels, _SIGNALS * channels)
            )

    def _signals(self, mod: Any) -> tuple[Any, Any]:
        joined = (
            ops.add(self.modulation, mod).to(mod.dtype)
            if self.share_mod
            else self.adaLN_modulation(mod)
        )
        signals = ops.chunk(joined, _SIGNALS, 1)
        return signals[:3], signals[3:]


def _norm(channels: int, affine: bool) -> SparseLayerNorm:
    return SparseLayerNorm(channels, eps=BLOCK_EPS, elementwise_affine=affine)


def _gated(x: Any, norm: Any, branch: Any, shift: Any, scale: Any, gate: Any) -> Any:
    return x + branch(norm(x) * (1 + scale) + shift) * gate


class SparseTransformerBlock(_Transformer):
    """`block(x)`: self-attention, then an MLP."""

    def __init__(self, channels: int, num_heads: int, *args: Any, **options: Any) -> None:
        super().__init__(channels, None, num_heads, *args, **options)

    def _forward(self, x: Any) -> Any:
        x = x + self.attn(self.norm1(x))
        return x + self.mlp(self.norm2(x))


class SparseTransformerCrossBlock(_Transformer):
    """`block(x, context)`: self-attention, cross-attention, then an MLP."""

    def _forward(self, x: Any, context: Any) -> Any:
        x = x + self.self_attn(self.norm1(x))
        x = x + self.cross_attn(self.norm2(x), context)
        return x + self.mlp(self.norm3(x))


class ModulatedSparseTransformerBlock(_Modulated):
    """`block(x, mod)`: a `SparseTransformerBlock` with adaptive norms and gates."""

    def __init__(self, channels: int, num_heads: int, *args: Any, **options: Any) -> None:
        super().__init__(channels, None, num_heads, *args, **options)

    def _forward(self, x: Any, mod: Any) -> Any:
        for_attention, for_mlp = self._signals(mod)
        x = _gated(x, self.norm1, self.attn, *for_attention)
        return _gated(x, self.norm2, self.mlp, *for_mlp)


class ModulatedSparseTransformerCrossBlock(_Modulated):
    """`block(x, mod, context)`: a `SparseTransformerCrossBlock` with adaptive norms and gates."""

    def __init__(
        self, channels: int, ctx_channels: int, num_heads: int, *args: Any, **options: Any
    ) -> None:
        super().__init__(channels, ctx_channels, num_heads, *args, **options)
        self.norm2 = _norm(channels, True)

    def _forward(self, x: Any, mod: Any, context: Any) -> Any:
        for_attention, for_mlp = self._signals(mod)
        x = _gated(x, self.norm1, self.self_attn, *for_attention)
        x = x + self.cross_attn(self.norm2(x), context)
        return _gated(x, self.norm3, self.mlp, *for_mlp)
