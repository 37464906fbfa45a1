"""Inputs, and dense PyTorch oracles for the sparse ops."""

import subprocess
import sys
import textwrap

import torch
from torch.nn import functional as F

GRID = 7, 6, 8


def cloud(rows=60, grid=GRID, items=2, seed=0):
    """int32 [rows × items, 1 + axes], with each item's rows together but in no order."""
    generator = torch.Generator().manual_seed(seed)
    cells = torch.ones(grid).nonzero()
    parts = [cells[torch.randperm(len(cells), generator=generator)[:rows]] for _ in range(items)]
    return torch.cat([F.pad(part, (1, 0), value=item) for item, part in enumerate(parts)]).int()


def leaf(*shape, scale=1.0):
    return (torch.randn(*shape) * scale).requires_grad_()


def volume(feats, coords, grid=GRID, items=2):
    """[items, C, sizes…]. The rows of one voxel are added."""
    dense = feats.new_zeros(items, *grid, feats.shape[1])
    return dense.index_put(coords.long().unbind(1), feats, accumulate=True).movedim(-1, 1)


def at(dense, coords):
    return dense.movedim(1, -1)[coords.long().unbind(1)]


def dense_conv(dense, weight, bias=None, **window):
    """`weight` is [Co, K…, Ci]."""
    return getattr(F, f"conv{dense.ndim - 2}d")(dense, weight.movedim(-1, 1), bias, **window)


def dense_conv_transpose(dense, weight, bias=None, **window):
    function = getattr(F, f"conv_transpose{dense.ndim - 2}d")
    return function(dense, weight.movedim(-1, 0), bias, **window)


def subm_conv(feats, coords, weight, bias=None, dilation=1, grid=GRID):
    padding = [size // 2 * dilation for size in weight.shape[1:-1]]
    dense = dense_conv(
        volume(feats, coords, grid), weight, bias, padding=padding, dilation=dilation
    )
    return at(dense, coords)


def close(actual, expected, tolerance=1e-4):
    torch.testing.assert_close(actual, expected, rtol=tolerance, atol=tolerance)


def same_with_gradients(actual, expected, leaves, tolerance=1e-4):
    close(actual, expected, tolerance)
    seed = torch.randn_like(expected)
    ours, theirs = (torch.autograd.grad(each, list(leaves), seed) for each in (actual, expected))
    for one, other in zip(ours, theirs, strict=True):
        close(one, other, tolerance * max(1, other.abs().max().item()))


def run_python(*arguments, code=None, **options):
    """Runs another interpreter, and gives what it printed."""
    command = [
        sys.executable,
        *map(str, arguments),
        *(["-c", textwrap.dedent(code)] if code else []),
    ]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
