"""What peers.py and limits.py share: their options, and running Espalier's benchmark."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import torch


def common_options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, help="safetensors with int32 `coords` [N, 4]")
    parser.add_argument("--resolution", default="160", help="of the surfaces used without --data")
    parser.add_argument("--scan", type=Path, help="a KITTI scan for the backbone")
    parser.add_argument("--device", choices=("cpu", "cuda"), help="default: cuda if torch has it")
    parser.add_argument("--dtype", choices=("float32", "float16", "bfloat16"))
    parser.add_argument("--bench", type=Path, default=Path(__file__).parents[1] / "scripts/bench")
    parser.add_argument(
        "--rehearse",
        action="store_true",
        help="at small sizes, with Espalier on the stand-in driver and PyTorch on the CPU",
    )
    return parser


class Runner:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.small: bool = options.rehearse
        self.our_device, self.device = "cuda", "cpu"
        if not self.small:
            if options.device == "cuda" and not torch.cuda.is_available():
                print(f"SKIPPED: PyTorch {torch.__version__} cannot use this machine's GPU")
                sys.exit()
            usual = options.device or ("cuda" if torch.cuda.is_available() else "cpu")
            self.our_device = self.device = usual
        self.dtype: str = options.dtype or ("float16" if self.our_device == "cuda" else "float32")

    def espalier(self, *arguments: str | Path) -> str:
        options = self.options
        command = [options.bench.absolute(), "--dtype", self.dtype, *arguments]
        command += (
            ["--data", options.data] if options.data else ["--resolution", options.resolution]
        )
        command += ["--scan", options.scan] if options.scan else []
        command += ["--small"] if self.small else []
        environment = os.environ | {"ESPALIER_DEVICE": self.our_device}
        done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True)
        if done.returncode:
            sys.exit(f"{options.bench} failed")
        return done.stdout

    def describe(self) -> str:
        threads = torch.get_num_threads()
        on_gpu = self.device == "cuda"
        hardware = torch.cuda.get_device_name() if on_gpu else f"CPU, {threads} threads"
        note = ". A REHEARSAL: these are not a GPU's times" if self.small else ""
        return f"{hardware}; {self.dtype}; PyTorch {torch.__version__}{note}"
