#!/usr/bin/env python3
"""Time single ops beside eager PyTorch on the CPU, small and large, and check that they agree."""

import argparse
import json
import math
import os
import statistics
import subprocess
import tempfile
import timeit
import warnings
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace

import torch
from pointcept import lovasz_softmax
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn import functional as f
from torch_timing import keep_freed_memory

SIZES = 2_000, 200_000


def inputs(n: int) -> dict[str, Tensor]:
    side, edge, tokens = round((n / 4) ** (1 / 2)), round((n / 6) ** (1 / 3)), 2 * math.isqrt(n)
    return {
        "line": torch.randn(n),
        "rows": torch.randn(n, 32),
        "whole": torch.randint(n // 4, (n,)),
        "sorted": torch.randn(n).sort().values,
        "places": torch.randint(32, (n, 8)),
        "labels": torch.randint(32, (n,)),
        "points": torch.randn(n // 10, 3),
        "cells": torch.randint(1024, (n, 3)).int(),
        "image": torch.randn(2, 64, side, side),
        "volume": torch.randn(1, 32, edge, edge, edge),
        "kernel2": torch.randn(64, 64, 3, 3),
        "kernel3": torch.randn(32, 32, 3, 3, 3),
        "heads": torch.randn(2, tokens, 4, 32),
        "bias": torch.randn(4, tokens, tokens),
        "matrix": (torch.rand(4 * tokens, 4 * tokens) < 4 / tokens).float(),
    }


def cases_on(t: SimpleNamespace) -> dict[str, Callable[[], Tensor]]:
    heads, mask, matrix = t.heads.transpose(1, 2), t.bias > 0, t.matrix.to_sparse_csr()
    image = t.image.to(memory_format=torch.channels_last)
    volume = t.volume.to(memory_format=torch.channels_last_3d)
    bits = torch.arange(1024)
    spread = sum((bits >> bit & 1) << 3 * bit for bit in range(10)) + 0 * bits

    def attend(term: Tensor) -> Tensor:
        return f.scaled_dot_product_attention(heads, heads, heads, term[None]).transpose(1, 2)

    def nearest() -> Tensor:
        parts = [
            torch.cdist(part, t.points).topk(16, largest=False) for part in t.points.split(512)
        ]
        return torch.cat([part.values for part in parts]).square()

    def farthest() -> Tensor:
        chosen, distances = [0], torch.full((len(t.points),), math.inf)
        while len(chosen) < min(512, len(t.points)):
            distances = distances.minimum((t.points - t.points[chosen[-1]]).square().sum(1))
            chosen.append(int(distances.argmax()))
        return torch.tensor(chosen + [-1] * (512 - len(chosen)))

    def focal() -> Tensor:
        entropy = f.cross_entropy(t.rows, t.labels, reduction="none")
        return (entropy * (-entropy).expm1().square()).mean()

    return {
        "sort": lambda: t.line.sort(stable=True).values,
        "argsort_rows": lambda: t.rows.argsort(stable=True),
        "topk": lambda: t.rows.topk(4).values,
        "cumsum": lambda: t.line.cumsum(0),
        "cumsum_columns": lambda: t.rows.cumsum(0),
        "unique": lambda: t.whole.unique(return_inverse=True, return_counts=True)[1],
        "bincount": lambda: t.whole.bincount(),
        "searchsorted": lambda: torch.searchsorted(t.sorted, t.line),
        "nonzero": lambda: (t.rows > 1).nonzero(),
        "gather": lambda: t.rows.gather(1, t.places),
        "one_hot": lambda: f.one_hot(t.labels, 32),
        "flip": lambda: t.rows.flip(1),
        "bitwise": lambda: (t.whole << 3 | t.whole) & 0xFF0,
        "atan2": lambda: t.rows.atan2(t.rows[0]),
        "asin_acos": lambda: (t.rows * 0.1).asin() * (t.rows * 0.1).acos(),
        "tan": lambda: (t.rows * 0.1).tan(),
        "log2_exp2": lambda: (t.rows.exp2() + 1).log2(),
        "normalize": lambda: f.normalize(t.rows),
        "row_std": lambda: t.rows.std(1, correction=0),
        "attention_bias": lambda: attend(t.bias),
        "attention_mask": lambda: attend(mask),
        "z_order_code": lambda: (spread[t.cells] << torch.tensor([2, 1, 0])).sum(1),
        "knn": nearest,
        "ball_query": lambda: nearest() < 0.04,
        "farthest_point_sample": farthest,
        "conv2d": lambda: f.conv2d(t.image, t.kernel2, padding=1),
        "conv2d_last": lambda: f.conv2d(image, t.kernel2, padding=1).movedim(1, -1),
        "conv3d_last": lambda: f.conv3d(volume, t.kernel3, padding=1).movedim(1, -1),
        "conv_transpose2d": lambda: f.conv_transpose2d(t.image, t.kernel2, stride=2),
        "conv_transpose3d": lambda: f.conv_transpose3d(t.volume, t.kernel3, stride=2),
        "max_pool2d": lambda: f.max_pool2d(t.image, 3, 2, 1),
        "avg_pool3d": lambda: f.avg_pool3d(t.volume, 2),
        "pad": lambda: f.pad(t.image, (1, 1, 1, 1)),
        "nearest": lambda: f.interpolate(t.image, scale_factor=2),
        "bilinear": lambda: f.interpolate(t.image, scale_factor=2, mode="bilinear"),
        "pixel_shuffle": lambda: f.pixel_shuffle(t.image, 2),
        "sparse_product": lambda: (matrix @ matrix).values().sum(),
        "lovasz_softmax": lambda: lovasz_softmax(t.rows, t.labels),
        "focal_loss": focal,
    }


def median_ms(run: Callable[[], Tensor]) -> float:
    times: list[float] = []
    while len(times) < 3 or sum(times) < 0.1:
        times.append(timeit.timeit(run, number=1))
    return 1e3 * statistics.median(times)


def race(size: int, options: argparse.Namespace) -> dict[str, tuple[float, float]]:
    """Espalier's milliseconds and PyTorch's."""
    tensors = inputs(size)
    cases = cases_on(SimpleNamespace(**tensors))
    names = options.only or list(cases)
    with tempfile.TemporaryDirectory() as folder:
        save_file(tensors, f"{folder}/inputs.safetensors")
        ours = json.loads(subprocess.check_output([options.program, folder, *names]))
        results = load_file(f"{folder}/results.safetensors")
    for name in names:
        want = cases[name]().double()
        # cdist's rounding can move a point across the edge of a ball.
        if (
            not (results[name].double() - want).norm()
            <= (1e-2 if name == "ball_query" else 1e-4) * want.norm()
        ):
            raise SystemExit(f"{name} differs from PyTorch at the size {size}")
    return {name: (ours[name], median_ms(cases[name])) for name in names}


def main() -> None:
    built = Path(os.environ.get("ESPALIER_BUILD", Path(__file__).parents[1] / "build"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+")
    parser.add_argument("--program", default=built / "bin/espalier-ops")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    keep_freed_memory()
    torch.manual_seed(0)
    runs = [race(size, options) for size in SIZES]
    ratios = {name: [run[name][1] / run[name][0] for run in runs] for name in runs[0]}
    print(f"{'':22}", *(f"{size:>9} ms   ratio" for size in SIZES))
    for name in sorted(ratios, key=lambda name: min(ratios[name])):
        pairs = zip(runs, ratios[name], strict=True)
        print(f"{name:22}", *(f"{run[name][0]:12.3f} {ratio:7.2f}" for run, ratio in pairs))
    means = map(statistics.geometric_mean, zip(*ratios.values(), strict=True))
    print(f"{'geometric mean':22}", *(f"{mean:20.2f}" for mean in means))


if __name__ == "__main__":
    main()
