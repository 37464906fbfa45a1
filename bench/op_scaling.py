#!/usr/bin/env python3
"""Check that no op's time or memory for each row grows much at ten times the rows.

It runs the forward cases of ops.py, without their peers. A copy of as many bytes is timed too,
since that slows down by itself once it leaves the cache. The worst come first.
"""

import argparse
import re
import statistics
import warnings

import torch
from op_inputs import Inputs
from torch_timing import added_megabytes, return_freed_memory

from ops import Case, copy_of_bytes, es, race, read_cases, runner

MOST_GROWTH = 1.3


def measure(case: Case, inputs: Inputs) -> tuple[float, float, float]:
    """The case's time, that of the copy, and the megabytes that the case adds at its peak."""
    run = runner(case.ours, es, inputs)
    copy = copy_of_bytes(case, inputs, [run()])
    es.cpu_empty_cache()
    added = added_megabytes(run)
    timing = race([lambda: [run()], copy], 0.02)
    # Huge pages make smaller figures meaningless.
    return timing.in_library, timing.copy, max(added, 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", help="regular expressions for the cases' names")
    parser.add_argument("--size", type=int, default=200_000, help="the smaller number of rows")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    return_freed_memory()
    torch.manual_seed(0)
    pattern = "|".join(options.only or [".*"])
    cases = [
        case
        for case in read_cases()
        if re.fullmatch(pattern, case.name) and "superlinear" not in case.flags
    ]
    sides = []
    for size in options.size, 10 * options.size:
        inputs = Inputs(size, False)
        sides.append([measure(case, inputs) for case in cases])
    growths = {
        case.name: [b / a / 10 for a, b in zip(small, large, strict=True)]
        for case, small, large in zip(cases, *sides, strict=True)
    }

    def line(title: str, figures: list[float]) -> None:
        print(f"{title:36}", *(f"{figure:7.2f}" for figure in figures))

    print(f"{'growth for each row':36}    time  a copy  memory")
    for name in sorted(growths, key=lambda name: -growths[name][0]):
        line(name, growths[name])
    line("median", [statistics.median(column) for column in zip(*growths.values(), strict=True)])
    slower = [name for name, (own, _, _) in growths.items() if own > MOST_GROWTH]
    beyond = [name for name in slower if growths[name][0] > MOST_GROWTH * growths[name][1]]
    larger = [name for name, (_, _, memory) in growths.items() if memory > MOST_GROWTH]
    print(f"Of {len(cases)} cases, {len(slower)} grow in time by more than {MOST_GROWTH}.")
    print(f"These grow by that much more than the copy: {', '.join(beyond) or 'none'}.")
    print(f"These grow by that much in memory: {', '.join(larger) or 'none'}.")


if __name__ == "__main__":
    main()
