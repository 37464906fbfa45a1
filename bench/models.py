#!/usr/bin/env python3
"""Run TRELLIS.2's VAE and one flow block at their published sizes, beside eager PyTorch.

Both sides run on the CPU in float32 with the same seeded weights, build their maps in every pass,
and must agree. For time, both keep the memory that they free. For memory, both give it back at
once, and a pass's activations are what it adds to the peak resident size. The VAE needs about 4 GB
of temporary files and 12 GB of memory.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch_models import Autoencoder, FlowBlock
from torch_timing import MMAP_THRESHOLD, added_megabytes, keep_freed_memory, return_freed_memory

MODELS: dict[str, type[Autoencoder | FlowBlock]] = {"vae": Autoencoder, "flow": FlowBlock}
TOLERANCE = 1e-3


def pytorch(name: str, folder: Path, rounds: int) -> dict[str, float]:
    return_freed_memory()
    model = MODELS[name](load_file(folder / "weights.safetensors"))
    case = load_file(folder / "case.safetensors")
    result = model(case)
    error = float((result - case["result"]).abs().max() / result.square().mean().sqrt())
    if not error < TOLERANCE:
        raise SystemExit(f"{name}: the results differ by {error:.2g} of their root mean square")

    activations = added_megabytes(lambda: model(case))

    keep_freed_memory()
    times = []
    for _ in range(rounds + 1):  # The first fills the heap.
        start = time.perf_counter()
        model(case)
        times.append(time.perf_counter() - start)
    return {
        "seconds": min(times),
        "activations_mb": activations,
        "error": error,
    }


def race(name: str, options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as folder:

        def espalier(**settings: str) -> dict[str, float]:
            environment = os.environ | {"ESPALIER_CACHE": f"{folder}/kernels"} | settings
            command = [options.program, name, folder, *([options.data] if options.data else [])]
            return dict(json.loads(subprocess.check_output(command, env=environment)))

        timed = [espalier() for _ in range(options.rounds)]
        lean = espalier(ESPALIER_POOL="0", MALLOC_MMAP_THRESHOLD_=str(MMAP_THRESHOLD))
        theirs = pytorch(name, Path(folder), options.rounds)

    first, seconds = timed[0], min(run["seconds"] for run in timed)
    print(f"{name:24} {'Espalier':>9} {'PyTorch':>9} {'ratio':>6}")
    for label, own, peer in (
        ("seconds", seconds, theirs["seconds"]),
        ("peak activations, MB", lean["activations_mb"], theirs["activations_mb"]),
    ):
        print(f"  {label:22} {own:9.2f} {peer:9.2f} {peer / own:6.2f}")
    print(f"  {lean['resident_mb']} MB resident between passes: the weights, mapped and packed")
    print(f"  {first['launches']} launches, maps included; {first['compilations']} compilations")
    print(
        f"  first pass {first['cold_seconds']} s, with {first['compiler_seconds']} s of compilers"
    )
    print(f"  the results differ by {theirs['error']:.1e} of their root mean square", flush=True)


def main() -> None:
    built = Path(os.environ.get("ESPALIER_BUILD", Path(__file__).parents[1] / "build"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--data", help="safetensors with the VAE's int32 `coords` [N, 4]")
    parser.add_argument("--rounds", type=int, default=2, help="each side keeps its best")
    parser.add_argument("--program", default=built / "bin/espalier-models")
    options = parser.parse_args()
    torch.set_grad_enabled(False)
    print(f"CPU, {torch.get_num_threads()} threads; float32; PyTorch {torch.__version__}")
    for name in options.only:
        race(name, options)


if __name__ == "__main__":
    main()
