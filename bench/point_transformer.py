#!/usr/bin/env python3
"""Run Point Transformer V3 beside Pointcept's own code with spconv, on the CPU in float32.

It compares the logits and every gradient, and then the time and memory of inference and of a
training step with cross-entropy, Lovász and AdamW. For time, both keep the memory that they free.
For memory, both give it back at once, and activations are what a pass adds to the resident size.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pointcept
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch_timing import MMAP_THRESHOLD, added_megabytes, keep_freed_memory, return_freed_memory

CLASSES, CHANNELS, VOXEL = 20, 4, 0.05
TOLERANCE = 2e-3


def voxels_of(path: Path) -> Tensor:
    """The distinct cells of a KITTI or nuScenes scan, or of a file's `coords`."""
    if path.suffix == ".safetensors":
        cells = load_file(path)["coords"][:, 1:]
    else:
        points = np.fromfile(path, np.float32).reshape(-1, 5 if ".pcd" in path.name else 4)
        cells = (torch.from_numpy(points[:, :3]) / VOXEL).floor().int()
    distinct: Tensor = (cells - cells.amin(0)).unique(dim=0)
    return distinct


def labelled(paths: list[Path]) -> dict[str, Tensor]:
    """One item for each scan, with random features and labels that follow the height."""
    coords = torch.cat(
        [nn.functional.pad(voxels_of(path), (1, 0), value=item) for item, path in enumerate(paths)]
    )
    labels = (coords[:, 3] // 4 % CLASSES).long()
    return {"coords": coords, "feats": torch.randn(len(coords), CHANNELS), "labels": labels}


class Segmentor(nn.Module):  # type: ignore[misc]
    def __init__(self, checkout: Path, random: bool) -> None:
        super().__init__()
        self.backbone = pointcept.backbone(checkout, CHANNELS, random)
        self.seg_head = nn.Linear(64, CLASSES)

    def forward(self, scan: dict[str, Tensor]) -> Tensor:
        # spconv's CPU kernels cannot add a bias, which in evaluation mode it asks them to.
        for module in self.modules():
            module.training |= hasattr(module, "indice_key")
        batch, cells = scan["coords"][:, 0].long(), scan["coords"][:, 1:]
        point = {"feat": scan["feats"], "grid_coord": cells, "coord": cells * VOXEL, "batch": batch}
        logits: Tensor = self.seg_head(self.backbone(point).feat)
        return logits


def loss_of(logits: Tensor, labels: Tensor) -> Tensor:
    return nn.functional.cross_entropy(logits, labels) + pointcept.lovasz_softmax(logits, labels)


def compare(model: Segmentor, scan: dict[str, Tensor], ours: dict[str, Tensor]) -> None:
    with torch.no_grad():
        results = {"eval": model.eval()(scan)}
    results["train"] = model.train()(scan)
    results["loss"] = loss_of(results["train"], scan["labels"])
    torch.autograd.backward(results["loss"])
    gradients = {name: p.grad for name, p in model.named_parameters() if p.grad is not None}
    # A bias before a batch norm has the gradient 0, so only rounding is left of it.
    floor = 1e-4 * max(float(gradient.norm()) for gradient in gradients.values())
    errors = {
        name: float((ours[name] - value).norm() / value.norm().clamp(min=floor))
        for name, value in (results | gradients).items()
    }
    worst = max(gradients, key=errors.__getitem__)
    print("relative errors:", *(f"{name} {errors[name]:.1e};" for name in results), end=" ")
    print(f"the worst of {len(gradients)} gradients {errors[worst]:.1e} ({worst})", flush=True)
    if not all(error < TOLERANCE for error in errors.values()):
        raise SystemExit("that is too much")


def seconds_of(run: Callable[[], object]) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def race(options: argparse.Namespace, folder: Path) -> None:
    def ours(mode: str, passes: int, **settings: str) -> dict[str, float]:
        command = [options.program, mode, folder, str(passes)]
        environment = os.environ | {"ESPALIER_DEVICE": "cpu"} | settings
        return dict(json.loads(subprocess.check_output(command, env=environment) or "{}"))

    scan, model = labelled(options.scans), Segmentor(options.pointcept, random=False)
    save_file(scan, folder / "scan.safetensors")
    save_file(model.state_dict(), folder / "weights.safetensors")
    threads = torch.get_num_threads()
    print(f"{len(scan['labels'])} voxels, {threads} threads, PyTorch {torch.__version__}")
    if not options.no_check:
        ours("check", 0)
        # On several threads spconv 2.3 sums wrongly: they share the pointers of its scatter loop.
        torch.set_num_threads(1)
        compare(model, scan, load_file(folder / "results.safetensors"))
        torch.set_num_threads(threads)

    model = Segmentor(options.pointcept, random=True)
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)

    def infer() -> None:
        with torch.no_grad():
            model.eval()(scan)

    def train() -> None:
        torch.autograd.backward(loss_of(model.train()(scan), scan["labels"]))
        optimizer.step()
        optimizer.zero_grad()

    for run in (infer, train) if options.rounds > 0 else ():
        mode = run.__name__
        lean = ours(mode, 1, ESPALIER_POOL="0", MALLOC_MMAP_THRESHOLD_=str(MMAP_THRESHOLD))
        run()
        return_freed_memory()
        activations = added_megabytes(run)
        keep_freed_memory()
        run()
        # In turns, so that a machine's changes of pace touch both.
        turns = [(ours(mode, 2)["seconds"], seconds_of(run)) for _ in range(options.rounds)]
        own, peer = map(min, zip(*turns, strict=True))
        print(
            f"{mode}: Espalier {own:.3f} s and {lean['activations_mb']} MB; Pointcept {peer:.3f} s "
            f"and {activations:.0f} MB; {peer / own:.2f} times as fast",
            flush=True,
        )
    if options.steps > 0:
        counts = ours("sizes", options.steps, ESPALIER_CACHE=str(folder / "kernels"))
        print(f"compiled {counts['early']} kernels in 20 steps, and {counts['late']} after them")


def main() -> None:
    built = Path(os.environ.get("ESPALIER_BUILD", Path(__file__).parents[1] / "build"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pointcept", type=Path, help="a checkout of Pointcept/PointTransformerV3")
    parser.add_argument("scans", type=Path, nargs="+", help=".bin or .safetensors: a batch's items")
    parser.add_argument("--rounds", type=int, default=2, help="of timing; each side keeps its best")
    parser.add_argument("--steps", type=int, default=0, help="of training on ever-changing sizes")
    parser.add_argument("--no-check", action="store_true")
    parser.add_argument("--program", default=built / "bin/espalier-point-transformer")
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        race(parser.parse_args(), Path(folder))


if __name__ == "__main__":
    main()
