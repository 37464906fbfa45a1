#!/usr/bin/env python3
"""Time Espalier's workloads beside PyTorch, eager and compiled, and spconv and FlexGEMM.

Needs torch and safetensors; the other two race where they import. Every contender gets the same
voxels, device and dtype, and reports its median. Each peer's result is compared with eager
PyTorch's, so that none is timed on other work. A network's peers have Espalier's weights, and
eager PyTorch must give Espalier's result.
"""

import json
import sys
import tempfile
import warnings
from pathlib import Path

import torch
from runner import Runner, common_options
from torch import Tensor
from torch_networks import NETWORKS
from torch_timing import cache_to_outgrow, keep_freed_memory, let_inductor_vectorise, median_ms
from torch_workloads import LARGE_WORKLOADS, WORKLOADS, Peers, Scene

EVERYTHING = WORKLOADS | LARGE_WORKLOADS | NETWORKS
KINDS = ("eager", "libraries", "compiled")
TOLERANCE = 0.03


def kind_of(peer: str) -> str:
    if peer in ("spconv", "FlexGEMM"):
        return "libraries"
    return "compiled" if peer == "compiled" else "eager"


def agree(result: Tensor, expected: Tensor) -> bool:
    if result.shape != expected.shape:
        return False
    error = (result.float() - expected.float()).norm()
    return bool(error <= TOLERANCE * expected.float().norm())


def rotation(name: str, scene: Scene, runner: Runner) -> list[Peers]:
    """Enough sets of operands that together they are twice the size of a GPU's L2 cache."""
    enough = scene.bytes_drawn + 2 * cache_to_outgrow(runner.device)
    sets = [EVERYTHING[name](scene)]
    while (runner.small or scene.bytes_drawn < enough) and len(sets) < (2 if runner.small else 128):
        sets.append(EVERYTHING[name](scene))
    return sets


def race(name: str, ours: float, scene: Scene, runner: Runner, kinds: list[str]) -> bool:
    """False if a peer fails, or PyTorch disagrees with Espalier."""
    try:
        sets = rotation(name, scene, runner)
        peers = [peer for peer in sets[0] if kind_of(peer) in kinds]
        if not peers:
            return True
        expected = sets[0]["eager"]()()
    except Exception as error:
        print(f"{name:14} FAILED in eager PyTorch: {str(error).strip()[:200]!r}", flush=True)
        return False
    if name in NETWORKS and not agree(scene.case(name)["result"], expected):
        print(f"{name:14} FAILED: Espalier's result differs from eager PyTorch's", flush=True)
        return False

    passed = True
    for peer in peers:
        line = f"{name:14} {ours:9.3f} ms  {peer:9}"
        try:
            runs = [each[peer]() for each in sets]
            result = runs[0]()
            theirs = median_ms(runs, runner.device, runner.small)
        except Exception as error:
            print(f"{line} failed: {str(error).strip()[:200]!r}", flush=True)
            # On the CPU the other libraries lack some passes, such as spconv's backward one.
            passed &= runner.device == "cpu" and kind_of(peer) == "libraries"
            continue
        line += f" {theirs:9.3f} ms {theirs / ours:7.2f}x"
        if expected.is_floating_point() and not agree(result, expected):
            line += "  (its result differs from eager's)"
        print(line, flush=True)
    torch.compiler.reset()  # Or later workloads would reach the limit on recompilations.
    return passed


def our_times(names: list[str], runner: Runner, folder: Path) -> dict[str, float]:
    """Those that `folder` does not have yet are measured, and added to it."""
    file = folder / "times.json"
    times: dict[str, float] = json.loads(file.read_text()) if file.exists() else {}
    if missing := [name for name in names if name not in times]:
        times |= json.loads(runner.espalier("--json", "--save-cases", folder, "--only", *missing))
        file.write_text(json.dumps(times))
    return times


def main() -> int:
    parser = common_options(__doc__)
    parser.add_argument("--only", nargs="+", choices=EVERYTHING, default=list(WORKLOADS))
    parser.add_argument("--peers", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument(
        "--keep", type=Path, help="a folder in which races on the same data share Espalier's runs"
    )
    options = parser.parse_args()
    runner = Runner(options)
    warnings.simplefilter("ignore")
    keep_freed_memory()
    let_inductor_vectorise()
    torch.set_grad_enabled(False)

    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)) / runner.dtype
        folder.mkdir(parents=True, exist_ok=True)
        runner.espalier("--save-data", folder / "coords.safetensors")
        scene = Scene(folder, runner.device, getattr(torch, runner.dtype), runner.small)
        if options.peers == ["libraries"] and len(scene.convolutions) == 1:
            print(f"SKIPPED: neither spconv nor FlexGEMM can run {runner.dtype} here")
            return 0
        ours = our_times(options.only, runner, folder)
        print(f"{runner.describe()}; {len(scene.coords)} voxels\n")
        print(f"{'':14} {'Espalier':>12}  {'peer':9} {'its time':>12} {'speed-up':>8}")
        verdicts = [race(name, ours[name], scene, runner, options.peers) for name in options.only]
    return int(not all(verdicts))


if __name__ == "__main__":
    sys.exit(main())
