#!/usr/bin/env python3
"""Time what Python's package lacks, and so ops.py cannot reach: AdamW, and `load_points`.

Their peers are the best of PyTorch's three AdamWs, and a plain read into memory that is in use.
"""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

import torch
from binding import SIZES, inputs, median_ms, program_times
from safetensors.torch import load_file, save_file


def adamw(values: torch.Tensor, **options: bool) -> Callable[[], object]:
    parameter = values.clone().requires_grad_()
    parameter.grad = values
    return torch.optim.AdamW([parameter], **options).step  # type: ignore[no-any-return]


def plain_read(path: Path) -> Callable[[], object]:
    memory = bytearray(path.stat().st_size)

    def read() -> None:
        with path.open("rb", buffering=0) as file:
            file.readinto(memory)

    return read


def write_ply(path: Path, points: torch.Tensor) -> None:
    columns = "".join(f"property float {name}\n" for name in ("x", "y", "z", "intensity"))
    header = f"ply\nformat binary_little_endian 1.0\nelement vertex {len(points)}\n{columns}"
    path.write_bytes(f"{header}end_header\n".encode() + points.numpy().tobytes())


def compare(program: Path, folder: Path, size: int, rounds: int) -> None:
    tensors = inputs(size)
    points = tensors["rows"].view(-1, 4)
    save_file(tensors, folder / "inputs.safetensors")
    write_ply(folder / "points.ply", points)
    kinds = {"foreach": False}, {"foreach": True}, {"fused": True}
    peers = {
        "adamw": [adamw(tensors["rows"], **kind) for kind in kinds],
        "load_points": [plain_read(folder / "points.ply")],
    }
    ours, theirs = [], []
    for _ in range(rounds):
        ours.append(program_times([program, folder, *peers]))
        theirs.append({name: min(map(median_ms, runs)) for name, runs in peers.items()})

    results = load_file(folder / "results.safetensors")
    expected = tensors["rows"].clone().requires_grad_()
    expected.grad = tensors["rows"]
    torch.optim.AdamW([expected]).step()
    torch.testing.assert_close(results["adamw"], expected.detach())
    torch.testing.assert_close(results["load_points"], points, rtol=0, atol=0)
    for name in peers:
        own, peer = (min(each[name] for each in side) for side in (ours, theirs))
        print(f"{name:12} {points.numel():8} numbers {1e3 * own:8.0f} µs {peer / own:6.2f} times")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=Path(__file__).parents[1] / "build/bin")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for size in SIZES:
            compare(options.bin / "espalier-ops", Path(folder), size, options.rounds)


if __name__ == "__main__":
    main()
