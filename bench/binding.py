#!/usr/bin/env python3
"""Time the Python package beside the same statements and ops in C++, on the CPU.

Python's operands are PyTorch tensors, and each run builds its expression anew and gives a PyTorch
tensor. Its weights are not frozen, so it packs them in each run, while C++ packs them once.
"""

import argparse
import importlib
import json
import math
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from safetensors.torch import load_file, save_file

es: Any = importlib.import_module("espalier")
Cases = dict[str, Callable[[], Any]]
SIZES = 2_000, 200_000


def inputs(n: int) -> dict[str, torch.Tensor]:
    side, tokens = round((n / 4) ** (1 / 2)), 2 * math.isqrt(n)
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
        "kernel2": torch.randn(64, 64, 3, 3),
        "heads": torch.randn(2, tokens, 4, 32),
        "bias": torch.randn(4, tokens, tokens),
    }


def warm_statement(requires_grad: bool) -> Callable[[], Any]:
    coords = torch.tensor([[0, 0, 0, row] for row in range(8)])
    x = es.SparseTensor(torch.randn(8, 16), coords)
    y = x.replace(torch.randn(8, 16))
    gain, bias = (torch.randn(16, requires_grad=requires_grad) for _ in range(2))
    return lambda: (es.relu(x * gain + bias) * 0.5 + es.silu(y - x) / (y * y + 1.0) - 2.0 * x).feats


def blocks(coords: Any) -> Cases:
    """Workloads of espalier-bench."""
    voxels = es.CoordinateSet(coords)
    x, wide = (es.SparseTensor(torch.randn(len(coords), width), voxels) for width in (64, 128))
    scale, shift, gate = torch.randn(3, voxels.items, 128)
    shapes = (64, 3, 3, 3, 64), (256, 64), (64, 256), (256,), (64,), (64,), (64,), (64,)
    weights = [0.05 * torch.randn(shape) for shape in shapes]
    leaves = [each.clone().requires_grad_() for each in (x.feats, *weights)]

    def convnext(x: Any, *parameters: Any) -> Any:
        weight, up, down, up_bias, down_bias, bias, gain, offset = parameters
        h = es.layer_norm(es.subm_conv(x, weight, bias), eps=1e-6) * gain + offset
        return x + es.linear(es.silu(es.linear(h, up, up_bias)), down, down_bias)

    def train() -> Any:
        y = convnext(es.SparseTensor(leaves[0], voxels), *leaves[1:])
        return torch.autograd.grad(y.square().lazy_feats.mean().torch(), leaves)

    return {
        "adaln": lambda: (
            (wide + gate * es.silu(es.layer_norm(wide, eps=1e-6) * (1 + scale) + shift)).feats
        ),
        "down_up": lambda: (x + es.upsample(es.downsample(x, 2), 2)).feats,
        "conv64": lambda: es.subm_conv(x, weights[0], weights[5]).feats,
        "convnext": lambda: convnext(x, *weights).feats,
        "convnext_train": train,
    }


def single_ops(t: SimpleNamespace) -> Cases:
    """Cases of espalier-ops."""
    lazy: Cases = {
        "sort": lambda: es.sort(t.line).values,
        "topk": lambda: es.topk(t.rows, 4).values,
        "cumsum": lambda: es.cumsum(t.line, 0),
        "unique": lambda: es.unique(t.whole, return_inverse=True)[1],
        "bincount": lambda: es.bincount(t.whole),
        "searchsorted": lambda: es.searchsorted(t.sorted, t.line),
        "gather": lambda: es.gather(t.rows, 1, t.places),
        "one_hot": lambda: es.one_hot(t.labels, 32),
        "flip": lambda: es.flip(t.rows, 1),
        "normalize": lambda: es.normalize(t.rows),
        "attention_bias": lambda: es.attention(t.heads, t.heads, t.heads, bias=t.bias),
        "z_order_code": lambda: es.z_order_code(t.cells, 10),
        "knn": lambda: es.knn(t.points, t.points, 16).squared_distances,
        "conv2d": lambda: es.conv2d(t.image, t.kernel2, None, 1, 1),
        "max_pool2d": lambda: es.max_pool2d(t.image, 3, 2, 1),
        "bilinear": lambda: es.interpolate(t.image, scale_factor=2, mode="bilinear"),
        "focal_loss": lambda: es.focal_loss(t.rows, t.labels),
    }
    return {name: lambda build=build: build().torch() for name, build in lazy.items()}  # type: ignore[misc]


def median_ms(run: Callable[[], Any]) -> float:
    run()
    times: list[float] = []
    began = time.perf_counter()
    while len(times) < 5 or time.perf_counter() - began < 0.1:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def program_times(command: list[Any]) -> dict[str, float]:
    """The milliseconds that a C++ benchmark prints, on the CPU."""
    time.sleep(0.25)  # Until this process's threads have stopped spinning.
    printed = subprocess.check_output(command, env=os.environ | {"ESPALIER_DEVICE": "cpu"})
    return dict(json.loads(printed))


def compare(title: str, cases: Cases, command: list[Any], rounds: int) -> None:
    """The two sides take turns, and each case's best round counts."""
    ours, theirs = [], []
    for _ in range(rounds):
        theirs.append(program_times([*command, *cases]))
        ours.append({name: median_ms(run) for name, run in cases.items()})
    print(f"{title:28}{'C++, µs':>12}{'Python, µs':>12}{'more, µs':>10}{'ratio':>7}")
    for name in cases:
        cpp, python = (1e3 * min(each[name] for each in side) for side in (theirs, ours))
        print(
            f"  {name:26}{cpp:12.1f}{python:12.1f}{python - cpp:10.1f}{python / cpp:7.2f}",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, required=True, help="safetensors with int32 `coords` [N, 4]"
    )
    parser.add_argument("--bin", type=Path, default=Path(__file__).parents[1] / "build/bin")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    bench = [options.bin / "espalier-bench", "--json"]
    for title, tracked in ("12 ops on 8 rows", False), ("with an autograd node", True):
        compare(
            title, {"warm_statement": warm_statement(tracked)}, [*bench, "--only"], options.rounds
        )
    coords = load_file(options.data)["coords"]
    with tempfile.TemporaryDirectory() as folder:
        for part in coords[: SIZES[0]], coords:
            save_file({"coords": part}, f"{folder}/coords.safetensors")
            command = [*bench, "--data", f"{folder}/coords.safetensors", "--only"]
            compare(f"{len(part)} voxels", blocks(part), command, options.rounds)
        for size in SIZES:
            tensors = inputs(size)
            save_file(tensors, f"{folder}/inputs.safetensors")
            command = [options.bin / "espalier-ops", folder]
            compare(f"{size} rows", single_ops(SimpleNamespace(**tensors)), command, options.rounds)


if __name__ == "__main__":
    main()
