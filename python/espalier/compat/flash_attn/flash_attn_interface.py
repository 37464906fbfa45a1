"""FlashAttention's plain, packed and variable-length functions. They take float32 too."""

import itertools
from typing import Any

import torch

import espalier._native as ops
from espalier._untraced import untraced
from espalier.compat._unsupported import missing, refuse

__all__ = [
    "flash_attn_func",
    "flash_attn_kvpacked_func",
    "flash_attn_qkvpacked_func",
    "flash_attn_varlen_func",
    "flash_attn_varlen_kvpacked_func",
    "flash_attn_varlen_qkvpacked_func",
    "flash_attn_with_kvcache",
]

flash_attn_with_kvcache = missing("flash_attn.flash_attn_with_kvcache")


@untraced
def flash_attn_func(q: Any, k: Any, v: Any, *options: Any, **named: Any) -> Any:
    """`q` is [B, Lq, H, D], and `k` and `v` are [B, Lk, H or fewer, D]. See `_attend`."""
    if not q.ndim == k.ndim == v.ndim == 4:
        raise ValueError(
            f"q, k and v must be [B, L, H, D], but q is {list(q.shape)} and k {list(k.shape)}"
        )
    lengths = [[x.shape[1]] * x.shape[0] for x in (q, k)]
    rows = [ops.reshape(x, x.shape[0] * x.shape[1], *x.shape[2:]) for x in (q, k, v)]
    return _attend(rows, lengths, *options, **named).reshape(*q.shape[:3], v.shape[3]).torch()


@untraced
def flash_attn_kvpacked_func(q: Any, kv: Any, *options: Any, **named: Any) -> Any:
    """`kv` is [B, Lk, 2, H or fewer, D]."""
    return flash_attn_func(q, *_unpacked(kv, 2), *options, **named)


@untraced
def flash_attn_qkvpacked_func(qkv: Any, *options: Any, **named: Any) -> Any:
    """`qkv` is [B, L, 3, H, D]."""
    return flash_attn_func(*_unpacked(qkv, 3), *options, **named)


@untraced
def flash_attn_varlen_func(
    q: Any,
    k: Any,
    v: Any,
    cu_seqlens_q: Any,
    cu_seqlens_k: Any,
    max_seqlen_q: int,
    max_seqlen_k: int,
    *options: Any,
    **named: Any,
) -> Any:
    """`q` is [rows, H, D], and item i starts at its row `cu_seqlens_q[i]`."""
    of_queries = _lengths(cu_seqlens_q)
    lengths = [of_queries, of_queries if cu_seqlens_k is cu_seqlens_q else _lengths(cu_seqlens_k)]
    return _attend([q, k, v], lengths, *options, **named).torch()


@untraced
def flash_attn_varlen_kvpacked_func(q: Any, kv: Any, *options: Any, **named: Any) -> Any:
    """`kv` is [rows, 2, H or fewer, D]. The other arguments are `flash_attn_varlen_func`'s."""
    return flash_attn_varlen_func(q, *_unpacked(kv, 2), *options, **named)


@untraced
def flash_attn_varlen_qkvpacked_func(
    qkv: Any, cu_seqlens: Any, max_seqlen: int, *options: Any, **named: Any
) -> Any:
    """`qkv` is [rows, 3, H, D]."""
    q, k, v = _unpacked(qkv, 3)
    return flash_attn_varlen_func(
        q, k, v, cu_seqlens, cu_seqlens, max_seqlen, max_seqlen, *options, **named
    )


def _unpacked(packed: Any, parts: int) -> Any:
    if packed.ndim < 4 or packed.shape[-3] != parts:
        raise ValueError(
            f"a packed tensor must end in [{parts}, H, D], but is {list(packed.shape)}"
        )
    return ops.unbind(packed, -3)


def _lengths(offsets: Any) -> list[int]:
    starts = offsets.tolist()
    if starts[:1] != [0]:
        raise ValueError(f"cu_seqlens must start with 0, but starts with {starts[:1]}")
    return [stop - start for start, stop in itertools.pairwise(starts)]


def _attend(
    operands: list[Any],
    lengths: list[list[int]],
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: tuple[int, int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Any = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
    block_table: Any = None,
) -> Any:
    """Lazy attention of rows [N, H, D]. An item's last query lines up with its last key."""
    for name, given in (
        ("softcap", softcap),
        ("return_attn_probs", return_attn_probs),
        ("block_table", block_table is not None),
    ):
        if given:
            refuse(f"flash_attn's {name}")
    q, k, v = operands
    heads, device = q.shape[1], q.device
    if k.shape[1] == 0 or heads % k.shape[1] != 0:
        raise ValueError(f"the {k.shape[1]} heads of k do not divide the {heads} of q")
    if heads != k.shape[1]:
        k, v = (ops.repeat_interleave(x, heads // x.shape[1], 1) for x in (k, v))

    before, after = window_size[0], 0 if causal else window_size[1]
    terms: dict[str, Any] = {}
    if after == 0 and lengths[0] == lengths[1]:
        terms["causal"], after = True, -1
    if before >= 0 or after >= 0 or alibi_slopes is not None:
        of_queries, of_keys = (
            torch.tensor(each, dtype=torch.int64, device=device) for each in lengths
        )
        item = torch.repeat_interleave(of_queries, output_size=len(q))
        diagonal = torch.arange(len(q), device=device) + (of_keys - of_queries).cumsum(0)[item]
        # It is computed only at the pairs that attend.
        distance = ops.arange(len(k), device=device) - ops.Tensor(diagonal)[:, None]
        if before >= 0 or after >= 0:
            terms["mask"] = (distance >= (-before if before >= 0 else -len(k))) & (
                distance <= (after if after >= 0 else len(q) + len(k))
            )
        if alibi_slopes is not None:
            slopes = alibi_slopes if alibi_slopes.ndim == 1 else alibi_slopes[item][:, None]
            terms["bias"] = -abs(distance)[..., None] * slopes.detach()

    q, k, v = (
        ops.regroup(x, each) for x, each in zip((q, k, v), (*lengths, lengths[1]), strict=True)
    )
    # FlashAttention keeps its operands' dtype.
    with torch.autocast(device.type, enabled=False):
        return ops.attention(q, k, v, scale=softmax_scale, dropout=dropout_p, **terms).lazy_feats
