#!/usr/bin/env python3
"""Run Pointcept's and OpenPCDet's unchanged models on spconv and on espalier.compat, on the CPU.

Each side is a process of its own, which loads the same state dict. It compares the results and
every gradient, and then times inference and a forward and backward pass. Each pass builds its maps.
"""

import argparse
import importlib
import statistics
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import checkouts
import numpy as np
import torch
from point_transformer import labelled
from torch import Tensor
from torch_timing import keep_freed_memory

POINTCEPT = "SpUNet", "PTv3"
OPENPCDET = "VoxelBackBone8x", "VoxelResBackBone8x", "UNetV2"


def kitti_voxels(paths: list[Path]) -> Tensor:
    """As OpenPCDet makes them: (item, z, y, x), in the order of the points."""
    from spconv.pytorch.utils import PointToVoxel

    generator = PointToVoxel([0.05, 0.05, 0.1], [0, -40, -3, 70.4, 40, 1], 4, 400_000, 5)
    items = []
    for item, path in enumerate(paths):
        if path.suffix == ".safetensors":
            cells = labelled([path])["coords"][:, [3, 2, 1]]
            cells = cells[(cells < torch.tensor([40, 1600, 1408])).all(1)]
        else:
            points = np.fromfile(path, np.float32).reshape(-1, 5 if ".pcd" in path.name else 4)
            cells = generator(torch.from_numpy(points[:, :4].copy()))[1]
        items.append(torch.nn.functional.pad(cells, (1, 0), value=item))
    return torch.cat(items)


class Side:
    """One library's model, in a worker process."""

    model: Any
    threads = torch.get_num_threads()
    run: Callable[[], Tensor]

    @staticmethod
    def load(ours: bool, name: str, options: argparse.Namespace, state: Any) -> tuple[Any, int]:
        warnings.simplefilter("ignore")
        if not options.default_malloc:
            keep_freed_memory()
        if ours:
            importlib.import_module("espalier.compat").install()
        else:
            # spconv's backward pass asks for a stream even on the CPU.
            vars(importlib.import_module("spconv.pytorch.ops"))["get_current_stream"] = lambda: 0
        torch.manual_seed(0)
        if name in POINTCEPT:
            Side.model, run = checkouts.from_pointcept(options.pointcept, name)
            coords = labelled(options.scans)["coords"]
        else:
            Side.model, run = checkouts.from_openpcdet(options.openpcdet, name)
            coords = kitti_voxels(options.scans)
        if state is not None:
            Side.model.load_state_dict(state)
        feats = torch.randn(
            len(coords), checkouts.CHANNELS, generator=torch.Generator().manual_seed(1)
        )
        Side.run = lambda: run(feats, coords)
        return {key: value.numpy() for key, value in Side.model.state_dict().items()}, len(coords)

    @staticmethod
    def step(training: bool, keep: bool) -> Any:
        """The seconds of one pass; or its result and its gradients."""
        Side.model.train(training).zero_grad()
        # spconv's CPU kernels cannot add a bias, which in evaluation mode it asks them to.
        for module in Side.model.modules():
            module.training |= hasattr(module, "conv1x1")
        # On several threads spconv 2.3 sums wrongly: they share the pointers of its scatter loop.
        torch.set_num_threads(1 if keep else Side.threads)
        began = time.perf_counter()
        with torch.set_grad_enabled(training):
            result = Side.run()
        if training:
            (result * torch.linspace(-1, 2, result.shape[1])).square().mean().backward()
        if not keep:
            return time.perf_counter() - began
        gradients = [each.grad for each in Side.model.parameters() if each.grad is not None]
        return [each.detach().numpy() for each in (result, *gradients)]

    @staticmethod
    def seconds(training: bool) -> float:
        """The other side's threads spin for a while after its pass, and an idle core is slow."""
        time.sleep(0.25)
        Side.step(training, False)
        return float(Side.step(training, False))


def error(ours: list[Any], theirs: list[Any]) -> float:
    """The norm of the difference over that of spconv's."""
    a, b = (
        np.concatenate([each.ravel() for each in side]).astype(float) for side in (ours, theirs)
    )
    return float(np.linalg.norm(a - b) / np.linalg.norm(b))


def compare(name: str, options: argparse.Namespace) -> None:
    with (
        ProcessPoolExecutor(1, get_context("spawn")) as theirs,
        ProcessPoolExecutor(1, get_context("spawn")) as ours,
    ):
        state, rows = theirs.submit(Side.load, False, name, options, None).result()
        ours.submit(
            Side.load,
            True,
            name,
            options,
            {key: torch.from_numpy(value) for key, value in state.items()},
        ).result()
        for training in False, True:
            mine, other = (
                side.submit(Side.step, training, True).result() for side in (ours, theirs)
            )
            errors = f"result {error(mine[:1], other[:1]):.0e}"
            errors += f", gradients {error(mine[1:], other[1:]):.0e}" if training else ""
            times = [
                [side.submit(Side.seconds, training).result() for side in (ours, theirs)]
                for _ in range(options.rounds)
            ]
            fast, slow = (1e3 * statistics.median(each) for each in zip(*times, strict=True))
            kind = "training" if training else "inference"
            print(
                f"{name:19}{rows:7} voxels {kind:10}{fast:8.1f} ms against {slow:8.1f}",
                f"{slow / fast:5.2f}x   errors: {errors}",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "scans",
        type=Path,
        nargs="+",
        help="KITTI or nuScenes scans, or files of `coords`: one item each",
    )
    parser.add_argument("--pointcept", type=Path, help="a checkout of Pointcept/Pointcept")
    parser.add_argument("--openpcdet", type=Path, help="a checkout of open-mmlab/OpenPCDet")
    parser.add_argument("--only", nargs="+", choices=POINTCEPT + OPENPCDET)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument(
        "--default-malloc",
        action="store_true",
        help="glibc then returns freed memory, which slows both",
    )
    options = parser.parse_args()
    for name in POINTCEPT * bool(options.pointcept) + OPENPCDET * bool(options.openpcdet):
        if name in (options.only or [name]):
            compare(name, options)


if __name__ == "__main__":
    main()
