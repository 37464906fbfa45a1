"""Holds a peer's convolution against Espalier's with the imported weight, through espalier-case."""

import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

Sizes = tuple[int, ...]
Call = dict[str, Any]

INPUTS, OUTPUTS = 4, 6

torch.manual_seed(0)
torch.set_grad_enabled(False)
# On several threads spconv 2.3 sums wrongly: they share the pointers of its scatter loop.
torch.set_num_threads(1)


def call(op: str, *args: object) -> Call:
    return {"op": op, "args": args}


@dataclass
class Scene:
    """Random voxels, in the peer's order of axes. With `axes` "zyx", ours is the reverse."""

    axes: str = "xyz"
    grid: Sizes = (7, 8, 9)
    items: int = 2

    def __post_init__(self) -> None:
        self.coords = (torch.rand(self.items, *self.grid) < 0.3).nonzero().int().contiguous()
        self.feats = torch.randn(len(self.coords), INPUTS)

    def ours(self, sizes: Sizes, flat: int = 1) -> list[int]:
        """A size for each of our axes. A 2D layer has `flat` along z."""
        return [*(sizes[::-1] if self.axes == "zyx" else sizes), flat][:3]

    def imported(
        self, name: str, layout: str, kernel: Sizes = (), stride: Sizes = (1,), groups: int = 1
    ) -> Call:
        strides = [*stride, 1, 1][:3]
        return call("import_weight", f"${name}", layout, self.axes, kernel, strides, groups)

    def check(self, title: str, y: Call, coords: Tensor, feats: Tensor, **weights: Tensor) -> None:
        """Exits unless `y`, a function of "$x" and the weights, has these voxels and features."""
        inputs = {name: weight.detach().contiguous() for name, weight in weights.items()} | {
            "x.feats": self.feats,
            "x.coords": self.our_coords(self.coords),
            "x.grid": torch.tensor(self.ours(self.grid), dtype=torch.int32),
        }
        with tempfile.TemporaryDirectory() as folder:
            case, answer = Path(folder, "case"), Path(folder, "answer")
            save_file(inputs, case, {"program": json.dumps({"let": [["y", y]], "return": ["y"]})})
            subprocess.run([sys.argv[1], case, answer], check=True)
            got = load_file(answer)
        voxels, values = in_order(got["y.coords"], got["y.feats"])
        wanted_voxels, wanted = in_order(self.our_coords(coords), feats)
        title = f"{title}, as {self.axes}"
        if voxels != wanted_voxels:
            sys.exit(f"{title}: the voxels differ ({len(voxels)} for {len(wanted_voxels)})")
        if not torch.allclose(values, wanted, rtol=1e-4, atol=1e-5):
            sys.exit(f"{title}: the features differ by {(values - wanted).abs().max():.2g}")
        print(f"{title}: {len(voxels)} voxels agree")

    def our_coords(self, coords: Tensor) -> Tensor:
        rows = [[item, *self.ours(tuple(place), 0)] for item, *place in coords.tolist()]
        return torch.tensor(rows, dtype=torch.int32)


def in_order(coords: Tensor, feats: Tensor) -> tuple[list[list[int]], Tensor]:
    voxels = coords.tolist()
    return sorted(voxels), feats[sorted(range(len(voxels)), key=voxels.__getitem__)]
