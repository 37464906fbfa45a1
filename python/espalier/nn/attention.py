"""Multi-head attention, with its projections."""

from typing import Any

import espalier._native as ops
from espalier.nn._base import Module, Size3, three
from espalier.nn.layers import SparseLinear, SparseMultiHeadRMSNorm

__all__ = ["SparseMultiHeadAttention"]


class SparseMultiHeadAttention(Module):
    """Self-attention within each item or window, or cross-attention to a context.

    A context is sparse, variable-length, or dense [items, length, channels].
    """

    def __init__(
        self,
        channels: int,
        num_heads: int,
        ctx_channels: int | None = None,
        type: str = "self",
        attn_mode: str = "full",
        window_size: Size3 | None = None,
        shift_window: Size3 | None = None,
        qkv_bias: bool = True,
        use_rope: bool = False,
        rope_freq: tuple[float, float] = (1.0, 10000.0),
        qk_rms_norm: bool = False,
    ) -> None:
        super().__init__()
        faults = {
            f"{num_heads} heads do not divide {channels} channels": channels % num_heads != 0,
            f"there is no type {type!r}": type not in ("self", "cross"),
            f"there is no attn_mode {attn_mode!r}": attn_mode
            not in ("full", "windowed", "double_windowed"),
            "cross-attention takes neither windows nor rope": type == "cross"
            and (attn_mode != "full" or use_rope),
            f"{attn_mode} needs a window_size": attn_mode != "full" and window_size is None,
            "double_windowed needs an even num_heads": attn_mode == "double_windowed"
            and num_heads % 2 != 0,
        }
        for message in filter(faults.get, faults):
            raise ValueError(f"SparseMultiHeadAttention: {message}")
        self.channels, self.num_heads, self.head_dim = channels, num_heads, channels // num_heads
        self.is_cross, self.attn_mode = type == "cross", attn_mode
        self.window_size, self.shift_window = window_size, shift_window
        self.use_rope, self.rope_freq, self.qk_rms_norm = use_rope, rope_freq, qk_rms_norm
        if self.is_cross:
            self.to_q = SparseLinear(channels, channels, qkv_bias)
            self.to_kv = SparseLinear(ctx_channels or channels, 2 * channels, qkv_bias)
        else:
            self.to_qkv = SparseLinear(channels, 3 * channels, qkv_bias)
        if qk_rms_norm:
            self.q_rms_norm = SparseMultiHeadRMSNorm(self.head_dim, num_heads)
            self.k_rms_norm = SparseMultiHeadRMSNorm(self.head_dim, num_heads)
        self.to_out = SparseLinear(channels, channels)

    def forward(self, x: Any, context: Any = None) -> Any:
        if self.is_cross != (context is not None):
            raise ValueError(
                "SparseMultiHeadAttention: only type='cross' takes a context, and it needs one"
            )
        if self.is_cross:
            (q,), (k, v) = self._heads(self.to_q(x), 1), self._heads(self.to_kv(context), 2)
        else:
            q, k, v = self._heads(self.to_qkv(x), 3)
        if self.qk_rms_norm:
            q, k = self.q_rms_norm(q), self.k_rms_norm(k)
        if self.use_rope:
            q, k = ops.rope(q, self.rope_freq), ops.rope(k, self.rope_freq)
        return self.to_out(_reshaped(self._attend(q, k, v), self.channels))

    def _heads(self, packed: Any, parts: int) -> Any:
        return _reshaped(packed, parts, self.num_heads, self.head_dim).unbind(-3)

    def _attend(self, q: Any, k: Any, v: Any) -> Any:
        if self.attn_mode == "full":
            return ops.attention(q, k, v)
        size = three(self.window_size or 0)
        if self.attn_mode == "windowed":
            return ops.window_attention(q, k, v, size, self.shift_window or 0)
        q, k, v = (ops.chunk(each, 2, 1) for each in (q, k, v))
        # The two halves of the heads are swapped in the result, as TRELLIS.2's weights expect.
        shifted = ops.window_attention(q[0], k[0], v[0], size, [each // 2 for each in size])
        return ops.cat([ops.window_attention(q[1], k[1], v[1], size), shifted], 1)


def _reshaped(x: Any, *row: int) -> Any:
    """Gives each token's channels this shape."""
    return x.reshape(row if isinstance(x, ops.VarLenTensor) else (*x.shape[:2], *row))
