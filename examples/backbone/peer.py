#!/usr/bin/env python3
"""Run the backbone in spconv 2 and in Espalier, on the CPU: compare the results, then time both.

Needs torch, numpy, safetensors and spconv. Both get the same weights and build their maps anew in
every pass. Espalier's time starts from the points. spconv is handed the voxels, and has its batch
norms folded as far as its CPU kernels allow: the scale into the weight, the shift added in place.
"""

import argparse
import ctypes
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import spconv.pytorch as spconv
import torch
from safetensors.torch import save_file
from torch import Tensor, nn

TOLERANCE = 1e-4


class Grid(NamedTuple):
    columns: int
    size: tuple[float, float, float]
    low: tuple[float, float, float]
    high: tuple[float, float, float]


GRIDS = {
    "kitti": Grid(4, (0.05, 0.05, 0.1), (0, -40, -3), (70.4, 40, 1.1)),
    "nuscenes": Grid(5, (0.1, 0.1, 0.2), (-51.2, -51.2, -5), (51.2, 51.2, 3.2)),
}


def block(conv: Any) -> Any:
    norm = nn.BatchNorm1d(conv.out_channels, eps=1e-3)
    for scale in norm.weight, norm.running_var:
        scale.uniform_(0.5, 1.5)
    for shift in norm.bias, norm.running_mean:
        shift.uniform_(-0.1, 0.1)
    conv.weight.normal_(0, 2 / conv.weight[0].numel() ** 0.5)
    return spconv.SparseSequential(conv, norm, nn.ReLU())


def network(columns: int) -> Any:
    """With random weights. Axes are (z, y, x)."""

    def subm(inputs: int, outputs: int, key: str) -> Any:
        return block(spconv.SubMConv3d(inputs, outputs, 3, bias=False, indice_key=key))

    def stage(inputs: int, outputs: int, padding: tuple[int, int, int], key: str) -> Any:
        down = block(spconv.SparseConv3d(inputs, outputs, 3, 2, padding, bias=False))
        return spconv.SparseSequential(down, *(subm(outputs, outputs, key) for _ in range(2)))

    return spconv.SparseSequential(
        conv_input=subm(columns, 16, "1"),
        conv1=spconv.SparseSequential(subm(16, 16, "1")),
        conv2=stage(16, 32, (1, 1, 1), "2"),
        conv3=stage(32, 64, (1, 1, 1), "3"),
        conv4=stage(64, 64, (0, 1, 1), "4"),
        conv_out=block(spconv.SparseConv3d(64, 128, (3, 1, 1), (2, 1, 1), bias=False)),
    ).eval()


def fold(model: Any) -> Callable[[Any], Any]:
    """The same function, faster. It uses the model up."""
    layers = []
    for conv, norm, _ in (m.children() for m in model.modules() if is_block(m)):
        scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
        conv.weight.mul_(scale.view(-1, 1, 1, 1, 1))
        layers.append((conv, norm.bias - norm.running_mean * scale))

    def run(x: Any) -> Any:
        for conv, shift in layers:
            x = conv(x)
            x.features.add_(shift).relu_()
        return x

    return run


def is_block(module: Any) -> bool:
    return any(isinstance(child, nn.ReLU) for child in module.children())


def voxelize(points: Tensor, grid: Grid) -> tuple[Tensor, Tensor, list[int]]:
    """Each voxel's mean point, its (item, z, y, x), and the grid's shape."""
    size, low, high = torch.tensor([grid.size, grid.low, grid.high])
    shape = ((high - low) / size).round().int()
    points = points[((points[:, :3] >= low) & (points[:, :3] < high)).all(1)]
    cells = ((points[:, :3] - low) / size).floor().int().minimum(shape - 1)
    cells, voxel, counts = cells.flip(1).unique(dim=0, return_inverse=True, return_counts=True)
    sums = torch.zeros(len(cells), grid.columns).index_add_(0, voxel, points)
    return sums / counts[:, None], nn.functional.pad(cells, (1, 0)), shape.flip(0).tolist()


def median_ms(run: Callable[[], object], threads: int) -> float:
    torch.set_num_threads(threads)
    times = []
    for _ in range(8):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times[1:])


def keep_freed_memory() -> None:
    """Espalier pools its buffers. Without this, glibc would make spconv fault its own in anew."""
    trim_threshold, mmap_max = -1, -4
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(trim_threshold, 2**31 - 1)
        mallopt(mmap_max, 0)


def race(options: argparse.Namespace, folder: Path) -> None:
    grid = GRIDS[options.grid]
    if options.scan:
        points = torch.from_numpy(np.fromfile(options.scan, np.float32)).view(-1, grid.columns)
    else:
        points = torch.randn(5000, grid.columns)
    model = network(grid.columns)
    scan, weights, saved = folder / "scan.npy", folder / "second.safetensors", folder / "view.npy"
    np.save(scan, points.numpy())
    save_file(model.state_dict(), weights)
    feats, coords, shape = voxelize(points, grid)

    def ours(*arguments: str | Path) -> str:
        command = [options.program, scan, "--grid", options.grid, "--weights", weights, *arguments]
        environment = os.environ | {"ESPALIER_DEVICE": "cpu"}
        return subprocess.check_output(command, env=environment, text=True)

    def theirs(forward: Callable[[Any], Any]) -> Tensor:
        return forward(spconv.SparseConvTensor(feats, coords, shape, 1)).dense().flatten(1, 2)

    # On several threads spconv 2.3 sums wrongly: they share the pointers of its scatter loop.
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    ours("--save", saved)
    view, expected = torch.from_numpy(np.load(saved)), theirs(model)
    folded = fold(model)
    print(f"{len(points)} points, {len(coords)} voxels, {threads} threads")
    for name, result in ("Espalier", view), ("spconv, folded,", theirs(folded)):
        if result.shape != expected.shape:
            sys.exit(f"{name} gives {result.shape}, but spconv {expected.shape}")
        error = float((result - expected).abs().max() / expected.abs().max())
        print(f"{name} differs from spconv by {error:.1e} of the largest value")
        if not error < TOLERANCE:
            sys.exit("that is too much")

    # In turns, so that a machine's changes of pace touch both.
    for _ in range(options.rounds):
        our_ms = float(re.findall(r"median +(\S+) ms", ours("--repeat", "21"))[0])
        alone, together = (median_ms(lambda: theirs(folded), count) for count in (1, threads))
        print(
            f"Espalier {our_ms:.1f} ms; spconv {alone:.1f} ms on one thread, {together:.1f} ms on "
            f"all; {min(alone, together) / our_ms:.2f} times as fast as the better"
        )


def main() -> None:
    built = Path(__file__).parents[2] / "build/bin/espalier-backbone"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scan", type=Path, nargs="?", help="a .bin file; default: random points")
    parser.add_argument("--grid", choices=GRIDS, default="kitti")
    parser.add_argument("--rounds", type=int, default=3, help="of timing; 0 only compares")
    parser.add_argument("--program", type=Path, default=built)
    options = parser.parse_args()

    warnings.simplefilter("ignore")
    keep_freed_memory()
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    with tempfile.TemporaryDirectory() as folder:
        race(options, Path(folder))


if __name__ == "__main__":
    main()
