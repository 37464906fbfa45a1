#!/usr/bin/env python3
"""Time every op beside its best peer on the CPU, forward and backward, and check that they agree.

The cases are in op_cases.txt, and every function of the package must be in one. Each run builds its
expression anew from PyTorch's tensors, and ends with one. The worst ratios come first. "Python"
and "C++" say how many times as fast as the peer the whole call is, and its part inside the library.
"Copies" is that part's time over a plain copy of as many bytes.
"""

import argparse
import importlib
import re
import statistics
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy
import op_peers
import torch
from op_inputs import Inputs
from torch import Tensor
from torch.nn import functional
from torch_timing import keep_freed_memory

es: Any = importlib.import_module("espalier")
PYTORCH = SimpleNamespace(**vars(torch) | vars(functional))
Run = Callable[[], list[Tensor]]

# These compute nothing: they are settings, views, and conversions of a few weights.
NOT_TIMED = """cpu_empty_cache cuda_device_count cuda_is_available cuda_unavailable_reason
device_name drop_finer_scales eval explain freeze fused import_weight manual_seed regroup replace
reshape scalar_op set_allow_tf32 set_conv_algorithm set_tuning source squeeze stats synchronize
to_masked to_sparse_semi_structured to_sparse_tensor unfreeze unsqueeze"""


# A case is at the machine's limit if it takes at most so many times as long as a copy of its bytes.
NEAR_COPY = 1.25


@dataclass
class Timing:
    """Microseconds for ours, for the part of that in C++, for the best peer, and for a copy."""

    ours: float
    in_library: float
    peer: float
    copy: float


@dataclass
class Case:
    name: str
    flags: list[str]
    ours: str
    peers: list[str]


def read_cases() -> Iterator[Case]:
    text = (Path(__file__).parent / "op_cases.txt").read_text().replace("\n ", "")
    for head, body in re.findall(r"^(\w[^:]*):(.*)", text, re.MULTILINE):
        names, *flags = head.split()
        for name in names.split("|"):
            filled = body.replace("OP", name).replace("TAIL", name.partition("_")[2])
            ours, *peers = (part.strip() for part in filled.split(" == "))
            yield Case(name, flags, ours, peers or [ours])


def check_coverage(cases: list[Case]) -> None:
    used = set(re.findall(r"es\.(\w+)", " ".join(case.ours for case in cases))) | set(
        NOT_TIMED.split()
    )
    functions = {name for name in dir(es) if name.islower() and callable(getattr(es, name))}
    if missing := {name for name in functions - used if not name.startswith("_")}:
        raise SystemExit(f"op_cases.txt has no case for {', '.join(sorted(missing))}")


def computed(result: Any) -> Tensor:
    """Makes either side finish its work. Of several results, the first is compared."""
    if isinstance(result, Tensor):
        if result.is_quantized:
            return result
        return result.contiguous() if result.layout == torch.strided else result.values()
    if isinstance(result, es.Tensor):
        return result.torch()
    if isinstance(result, es.VarLenTensor):
        return result.feats
    if isinstance(result, es.SparseMatrix):
        return computed(result.values())
    return computed(result.int_repr() if isinstance(result, es.QuantizedTensor) else result[0])


def operands(text: str, inputs: Inputs) -> dict[str, Any]:
    known = inputs.leaves | inputs.others | inputs
    return {name: inputs[name] for name in re.findall(r"(?<![.\w])\w+", text) if name in known}


def runner(text: str, library: Any, inputs: Inputs) -> Callable[[], Tensor]:
    names = operands(text, inputs) | {
        "es": library,
        "torch": torch,
        "F": functional,
        "peers": op_peers,
    }
    build = eval(f"lambda: {text}", names)
    return lambda: computed(build())


def runs_of(case: Case, inputs: Inputs) -> list[Run]:
    """Ours, and then the peers. It is empty for a backward pass that the op does not have."""
    forward = [
        runner(case.ours, es, inputs),
        *(runner(text, PYTORCH, inputs) for text in case.peers),
    ]
    if not inputs.requires_grad:
        return [lambda run=run: [run()] for run in forward]  # type: ignore[misc]
    result = forward[1]()
    if not result.requires_grad:
        return []
    seed, made = torch.rand_like(result), [inputs[name] for name in inputs.leaves if name in inputs]
    found = torch.autograd.grad(result, made, seed, allow_unused=True)
    leaves = [leaf for leaf, gradient in zip(made, found, strict=True) if gradient is not None]

    def backward(run: Callable[[], Tensor]) -> list[Tensor]:
        result = run()
        gradients = torch.autograd.grad(result, leaves, seed.view_as(result))
        # PyTorch may return a view, such as one number expanded, which it would copy into `.grad`.
        return [gradient.contiguous() for gradient in gradients]

    return [lambda run=run: backward(run) for run in forward]  # type: ignore[misc]


def agree(case: Case, ours: Tensor, theirs: Tensor) -> bool:
    tolerance = 3e-2 if "float16" in case.name or "int8" in case.name else 1e-3
    a, b = ((x.int_repr() if x.is_quantized else x).double().flatten() for x in (ours, theirs))
    if "random" in case.flags:
        gap = abs(a.mean() - b.mean()) + abs(a.std() - b.std())
        return bool(a.shape == b.shape and gap <= 0.1 * b.square().mean().sqrt())
    return bool(a.shape == b.shape and (a - b).norm() <= tolerance * b.norm() + 1e-6)


def copy_of_bytes(case: Case, inputs: Inputs, results: list[Tensor]) -> Run:
    """Moves as many bytes as the case must: it reads each dense operand and writes each result
    once. A backward pass also has the forward result and its gradient."""
    tensors = [*operands(case.peers[0], inputs).values(), *results]
    if inputs.requires_grad:
        tensors += 2 * [runner(case.peers[0], PYTORCH, inputs)()]
    size = sum(x.nbytes for x in tensors if isinstance(x, Tensor) and x.layout == torch.strided)
    source, target = torch.ones(2, size // 8)
    return lambda: [torch.neg(source, out=target)]


def race(runs: list[Run], seconds: float) -> Timing:
    """`runs` are ours, any peers and the copy. They take turns, and each keeps its best median."""
    best, in_library = [float("inf")] * len(runs), 0.0
    for _ in range(2):
        for side, run in enumerate(runs):
            times: list[float] = []
            inner = []
            while len(times) < 3 or sum(times) < seconds:
                before, start = es._native._library_seconds(), time.perf_counter()
                run()
                times.append(time.perf_counter() - start)
                inner.append(es._native._library_seconds() - before)
                if times[-1] > 10 * seconds:
                    break
            if side == 0 and statistics.median(times) < best[0]:
                in_library = statistics.median(inner)
            best[side] = min(best[side], statistics.median(times))
    ours, *peers, copy = (1e6 * each for each in best)
    return Timing(ours, 1e6 * in_library, min(peers, default=float("inf")), copy)


def measure(cases: list[Case], options: Any, wrong: list[str]) -> dict[str, list[Timing]]:
    results: dict[str, list[Timing]] = {}
    for size in options.sizes:
        for backward in (False, True)[: 1 if options.forward else 2]:
            inputs = Inputs(size, backward)
            for case in cases:
                name = case.name + " backward" * backward
                runs = [] if backward and "fixed" in case.flags else runs_of(case, inputs)
                if not runs:
                    continue
                expected = runs[1]()
                if not all(agree(case, *pair) for pair in zip(runs[0](), expected, strict=True)):
                    wrong.append(f"{name} at {size}")
                runs.append(copy_of_bytes(case, inputs, expected))
                del expected
                results.setdefault(name, []).append(race(runs, options.seconds))
                if options.profile:
                    with es.Profile() as profile:
                        runs[0]()
                    print(f"{name}, {size}\n{profile.table()}")
    return results


def report(results: dict[str, list[Timing]], sizes: list[int]) -> None:
    def line(title: str, cells: Iterable[str]) -> None:
        print(f"{title:42}", *(f"{cell:>33}" for cell in cells))

    def speedups(timing: Timing) -> tuple[float, float]:
        return timing.peer / timing.ours, timing.peer / timing.in_library

    def summarise(title: str, summary: Callable[[list[float]], float], form: str = ".2f") -> None:
        sides = (zip(*map(speedups, column), strict=True) for column in columns)
        line(
            title,
            (" ".join(f"{summary(list(x)):6{form}}" for x in each) + " " * 7 for each in sides),
        )

    line("", (f"{size} µs Python    C++ Copies" for size in sizes))
    for name in sorted(results, key=lambda name: min(speedups(each)[0] for each in results[name])):
        row = "{:.0f} {:6.2f} {:6.2f} {:6.2f}".format
        line(name, (row(t.ours, *speedups(t), t.in_library / t.copy) for t in results[name]))
    columns = list(zip(*results.values(), strict=True))
    summarise("geometric mean", statistics.geometric_mean)
    for share in 0, 10, 50, 90:
        summarise(f"percentile {share}", partial(numpy.percentile, q=share))
    summarise(f"slower, of {len(results)}", lambda x: sum(one < 1 for one in x), "d")
    far = (sum(t.in_library > max(t.peer, NEAR_COPY * t.copy) for t in each) for each in columns)
    line(f"slower in C++, and over {NEAR_COPY} copies", (f"{count}{'':7}" for count in far))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", help="regular expressions for the cases' names")
    parser.add_argument("--sizes", nargs="+", type=int, default=[2_000, 200_000])
    parser.add_argument("--forward", action="store_true", help="leaves out the backward passes")
    parser.add_argument("--seconds", type=float, default=0.02, help="of each turn")
    parser.add_argument("--profile", action="store_true", help="prints each case's kernels")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    keep_freed_memory()
    torch.manual_seed(0)
    cases = list(read_cases())
    check_coverage(cases)
    chosen = [case for case in cases if re.fullmatch("|".join(options.only or [".*"]), case.name)]
    wrong: list[str] = []
    results = measure(chosen, options, wrong)

    report(results, options.sizes)
    if wrong:
        raise SystemExit(f"these differ from their peers: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
