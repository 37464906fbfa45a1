"""Measuring PyTorch's time and memory as timing.cpp and process.hpp measure Espalier's."""

import ctypes
import os
import re
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import torch

MMAP_THRESHOLD = 65536


def cache_to_outgrow(device: str) -> int:
    return int(torch.cuda.get_device_properties(0).L2_cache_size) if device == "cuda" else 0


def median_ms(runs: Sequence[Callable[[], object]], device: str, small: bool) -> float:
    """The runs take turns, and each keeps its last result. A GPU is timed by its own events."""
    results: list[object] = [None] * len(runs)

    def turn() -> None:
        for index, run in enumerate(runs):
            results[index] = None
            results[index] = run()

    def timed_turn() -> float:
        if device == "cpu":
            began = time.perf_counter()
            turn()
            return 1e3 * (time.perf_counter() - began)
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        turn()  # An idle GPU would count the host's delay before the first launch.
        start.record()
        turn()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end))

    times = [timed_turn()]
    if not small:
        times.clear()  # That turn compiled the kernels and filled the allocator's cache.
        while len(times) < 7 or sum(times) < 500:
            times.append(timed_turn())
    return statistics.median(times) / len(runs)


def keep_freed_memory() -> None:
    """Espalier pools its buffers. Without this, glibc would make peers fault theirs in anew."""
    trim_threshold, mmap_max = -1, -4
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(trim_threshold, 2**31 - 1)
        mallopt(mmap_max, 0)


def let_inductor_vectorise() -> None:
    """conda-forge's PyTorch keeps SLEEF in a separate library, which compiled kernels do not link.

    `torch.compile` would conclude that vectors do not work, and write scalar loops that are about
    ten times slower.
    """
    sleef = Path(sys.prefix, "lib/libsleef.so")
    if sleef.exists():
        ctypes.CDLL(str(sleef), mode=ctypes.RTLD_GLOBAL)
        os.environ.setdefault("TORCHINDUCTOR_VEC_ISA_OK", "1")


def megabytes(field: str) -> float:
    status = Path("/proc/self/status").read_text()
    return int(re.findall(rf"{field}:\s+(\d+)", status)[0]) / 1024


def added_megabytes(run: Callable[[], object]) -> float:
    """What one run adds to the resident size, at its peak."""
    Path("/proc/self/clear_refs").write_text("5")
    resident = megabytes("VmRSS")
    run()
    return megabytes("VmHWM") - resident


def return_freed_memory() -> None:
    libc, trim_threshold, mmap_threshold, mmap_max = ctypes.CDLL(None), -1, -3, -4
    libc.mallopt(mmap_max, 65536)
    libc.mallopt(mmap_threshold, MMAP_THRESHOLD)
    libc.mallopt(trim_threshold, MMAP_THRESHOLD)
    libc.malloc_trim(0)
