#!/usr/bin/env python3
"""Print each kernel's share of its limit.

The device's copy rate and GEMM rates are measured through PyTorch. A launch's limit is the time to
copy its bytes or to do its useful flops at those rates, whichever is longer. Its share is that
limit over its own time.
"""

import json
from collections import defaultdict
from dataclasses import dataclass
from functools import partial

import torch
from runner import Runner, common_options
from torch_timing import median_ms


@dataclass
class Total:
    launches: int = 0
    ms: float = 0
    limit_ms: float = 0
    gigabytes: float = 0
    gigaflops: float = 0

    def line(self, workload: str, kernel: str) -> str:
        rates = f"{1e3 * self.gigabytes / self.ms:8.0f} {self.gigaflops / self.ms:8.1f}"
        # The kernels that build maps have no count of their bytes, and so no limit.
        known = f"{rates} {self.limit_ms / self.ms:6.0%}" if self.limit_ms else ""
        return f"{workload:15} {kernel[:44]:44} {self.launches:8} {self.ms:9.4f} {known}"


def copy_rate(runner: Runner) -> float:
    """Bytes read and written in a millisecond."""
    source = torch.rand(1 << (20 if runner.small else 28), device=runner.device)
    run = partial(torch.empty_like(source).copy_, source)
    return float(2 * source.nbytes / median_ms([run], runner.device, runner.small))


def gemm_rate(runner: Runner, dtype: torch.dtype) -> float:
    """Flops in a millisecond. The operands are random, since a GPU multiplies zeros faster."""
    side = 128 if runner.small else 8192 if runner.device == "cuda" else 2048
    a, b = torch.randn(2, side, side, device=runner.device).to(dtype)
    run = partial(torch.nn.functional.linear, a, b)
    return float(2 * side**3 / median_ms([run], runner.device, runner.small))


def main() -> None:
    parser = common_options(__doc__)
    parser.add_argument("--only", nargs="+", required=True, help="workloads of scripts/bench")
    options = parser.parse_args()
    runner = Runner(options)
    copy, single = copy_rate(runner), gemm_rate(runner, torch.float32)
    half = gemm_rate(runner, torch.float16) if runner.our_device == "cuda" else single
    print(runner.describe())
    print(
        f"copy {copy / 1e6:.0f} GB/s; GEMM {half / 1e9:.1f} TFLOP/s on half types, "
        f"{single / 1e9:.1f} in float32\n"
    )
    print(
        f"{'':15} {'kernel':44} {'launches':>8} {'ms':>9} {'GB/s':>8} {'TFLOP/s':>8} {'share':>6}"
    )
    torch.cuda.empty_cache()

    for workload in options.only:
        kernels: dict[str, Total] = defaultdict(Total)
        whole = Total()
        for launch in json.loads(runner.espalier("--launches", "--only", workload))[workload]:
            for total in kernels[launch["kernel"]], whole:
                total.launches += 1
                total.ms += launch["ms"]
                total.gigabytes += launch["bytes"] / 1e9
                total.gigaflops += launch["flops"] / 1e9
                arithmetic = launch["flops"] / (half if launch["half"] else single)
                total.limit_ms += max(launch["bytes"] / copy, arithmetic)
        for kernel, total in sorted(kernels.items(), key=lambda entry: -entry[1].ms):
            print(total.line(workload, kernel))
        if len(kernels) > 1:
            print(whole.line(workload, "all"), flush=True)


if __name__ == "__main__":
    main()
