"""Times the fused block beside the same block in plain PyTorch, with warm maps and kernels."""

import argparse
import contextlib
import ctypes
import statistics
import time
from collections.abc import Callable
from functools import partial

import torch
from espalier_torch import ConvNeXtBlock, Voxels
from plain import neighbor_pairs, plain_block, plain_conv, plain_tail
from torch import Tensor
from train import batch_of


def medians(runs: dict[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """In milliseconds. The runs take turns, so that a busy machine slows them alike."""
    samples: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(1 + rounds):
        for name, run in runs.items():
            start = time.perf_counter()
            run()
            if torch.cuda.is_initialized():
                torch.cuda.synchronize()
            samples[name].append(1e3 * (time.perf_counter() - start))
    return {name: statistics.median(times[1:]) for name, times in samples.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="a safetensors file with int32 coords; default: spheres")
    parser.add_argument("--device", default="cpu", choices=("cpu", "cuda"))
    parser.add_argument("--channels", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--compile", action="store_true", help="also time torch.compile")
    options = parser.parse_args()

    with contextlib.suppress(OSError, AttributeError):
        # Keep freed memory, so that PyTorch is not charged for page faults.
        ctypes.CDLL("libc.so.6").mallopt(-4, 0)
        ctypes.CDLL("libc.so.6").mallopt(-1, -1)
    if options.data:
        from safetensors.torch import load_file

        coords = load_file(options.data)["coords"].to(options.device)
    else:
        coords = batch_of(range(44, 48))[0].to(options.device)
    dtype = torch.half if options.device == "cuda" else torch.float
    block = ConvNeXtBlock(options.channels).to(options.device, dtype)
    x = torch.randn(len(coords), options.channels).to(options.device, dtype).requires_grad_()
    voxels, pairs = Voxels(coords), neighbor_pairs(coords)

    blocks: dict[str, Callable[[], Tensor]] = {
        "espalier": lambda: block(x, voxels),
        "pytorch": lambda: plain_block(block, x, pairs),
    }
    if options.compile:
        tail = torch.compile(plain_tail)
        blocks["compiled"] = lambda: tail(block, x, plain_conv(block, x, pairs))

    def infer(forward: Callable[[], Tensor]) -> object:
        with torch.no_grad():
            return forward()

    def train(forward: Callable[[], Tensor]) -> object:
        return torch.autograd.grad(forward().square().mean(), [x, *block.parameters()])

    print(f"{len(x)} voxels of {options.channels} channels, {torch.get_num_threads()} threads")
    for title, step in (("forward", infer), ("forward and backward", train)):
        times = medians({name: partial(step, run) for name, run in blocks.items()}, options.rounds)
        ours = times.pop("espalier")
        others = (f"{name} {ms:.1f} ms ({ms / ours:.2f}x)" for name, ms in times.items())
        print(f"{title}: espalier {ours:.1f} ms", *others, sep=", ")


if __name__ == "__main__":
    main()
