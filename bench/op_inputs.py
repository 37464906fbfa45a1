"""The operands that op_cases.txt names, for about `n` rows. Those with capitals are Espalier's."""

import importlib
import math
from collections.abc import Callable
from typing import Any

import op_peers as peers
import torch
from torch import Tensor, rand, randint, randn
from torch_convs import Eager

es: Any = importlib.import_module("espalier")


def shells(n: int) -> Tensor:
    """`n` sorted voxels on the surfaces of two balls, one in each item."""
    side = math.ceil(math.sqrt(n / 6)) + 4
    plane, near = torch.ones(2, 1, side, side).nonzero(), []

    def gaps(cells: Tensor) -> Tensor:
        radii = (cells[:, 1:] - side / 2 + 0.3).norm(dim=1)
        return (radii - (side / 2 - 2) + 0.1 * cells[:, 0]).abs()

    for x in range(side):
        plane[:, 1] = x
        near.append(plane[gaps(plane) < 1])
    cells = torch.cat(near)
    cells = cells[gaps(cells).topk(n, largest=False).indices]
    return cells[peers.keys(cells).argsort()].int()


def graph(n: int) -> Tensor:
    """A CSR matrix with about eight entries in each row, near its diagonal."""
    rows = torch.arange(n).repeat(8)
    places = torch.stack([rows, (rows + randint(-100, 100, (8 * n,))) % n])
    return torch.sparse_coo_tensor(places, randn(8 * n), (n, n)).to_sparse_csr()


def parts_of(csr: Tensor) -> tuple[Any, ...]:
    return csr.crow_indices(), csr.col_indices(), csr.values(), csr.shape


def leaves(n: int) -> dict[str, Callable[["Inputs"], Tensor]]:
    """The operands that a backward pass differentiates by."""
    side, edge = 2 * round(math.sqrt(n) / 4), round((n / 6) ** (1 / 3))
    tokens, matrix = 2 * math.isqrt(n), round(2.5 * math.sqrt(n))
    shapes = {
        "rows": (n, 32),
        "feats": (n, 32),
        "thin": (n, 4),
        "line": (n,),
        "gain": (32,),
        "offset": (32,),
        "per_item": (2, 32),
        "wide": (n // 4, 256),
        "wide_bias": (256,),
        "small_weight": (32, 32),
        "left": (matrix // 4, matrix),
        "right": (matrix, matrix),
        "lefts": (n // 100, 48, 64),
        "rights": (n // 100, 64, 32),
        "heads": (2, tokens, 4, 32),
        "image": (2, 64, side, side),
        "image_last": (2, side, side, 64),
        "volume": (1, 32, edge, edge, edge),
        "kernel2": (64, 64, 3, 3),
        "kernel3": (32, 32, 3, 3, 3),
        "sparse_kernel": (32, 3, 3, 3, 32),
        "kernel_of_8": (32, 2, 2, 2, 32),
    }
    return {name: lambda _, shape=shape: randn(shape) for name, shape in shapes.items()} | {
        "unit": lambda _: 0.1 + 0.8 * rand(n, 32),
        "weight": lambda _: randn(256, 256) / 16,
        "half": lambda _: randn(n, 32).half(),
        "wide_bfloat16": lambda _: randn(n // 4, 256).bfloat16(),
        "weight_bfloat16": lambda _: randn(256, 256).bfloat16(),
        "feats_bfloat16": lambda _: randn(n, 32).bfloat16(),
        "kernel_bfloat16": lambda _: randn(32, 3, 3, 3, 32).bfloat16(),
        "heads_bfloat16": lambda _: randn(2, tokens, 4, 32).bfloat16(),
        "coarse": lambda t: randn(len(t["level"].coords), 32),
        "padded": lambda t: randn(2, max(t["lengths"]), 32),
        "grid": lambda t: peers.to_dense(randn(n, 4), t["coords"]),
    }


def others(n: int) -> dict[str, Callable[["Inputs"], Any]]:
    tokens = 2 * math.isqrt(n)
    return {
        "target": lambda _: rand(n, 32),
        "flags": lambda _: rand(n, 32) < 0.2,
        "other_flags": lambda _: rand(n, 32) < 0.5,
        "kept": lambda _: rand(n) < 0.5,
        "places": lambda _: randint(32, (n, 8)),
        "labels": lambda _: randint(32, (n,)),
        "whole": lambda _: randint(n // 4, (n,)),
        "shuffle": lambda _: torch.randperm(n),
        "ascending": lambda _: randn(n).sort().values,
        "points": lambda _: randn(n // 10, 3),
        "cloud": lambda t: torch.cat([(t["shuffled"][:, 1:] + rand(n, 3)) / 30, rand(n, 1)], 1),
        "pair_bias": lambda _: randn(4, tokens, tokens),
        "pair_mask": lambda _: rand(4, tokens, tokens) < 0.5,
        "filled": lambda t: torch.arange(max(t["lengths"])) < torch.tensor(t["lengths"])[:, None],
        # Voxels
        "coords": lambda _: shells(n),
        "item": lambda t: t["coords"][:, 0].long(),
        "lengths": lambda t: t["item"].bincount().tolist(),
        "each": lambda t: lambda f, x: torch.cat([f(part) for part in x.split(t["lengths"])]),
        "shuffled": lambda t: t["coords"][(t["item"] + rand(n)).argsort()],
        "repeated": lambda t: t["coords"][randint(n, (n,))],
        "moved": lambda t: t["coords"] + torch.tensor([0, 0, 1, 0], dtype=torch.int32),
        "probes": lambda t: t["coords"] + rand(n, 4) * torch.tensor([0, 1, 1, 1]),
        "turns": lambda t: peers.turns_of(t["coords"]),
        "eager": lambda t: Eager(t["coords"], 2, []),
        "level": lambda t: peers.Level(t["coords"]),
        "windows": lambda t: peers.windows_of(t["coords"]),
        "voxels": lambda t: es.CoordinateSet(t["coords"]),
        "X": lambda t: es.SparseTensor(t["feats"], t["voxels"]),
        "X_thin": lambda t: es.SparseTensor(t["thin"], t["voxels"]),
        "X_heads": lambda t: es.SparseTensor(t["feats"].view(n, 2, 16), t["voxels"]),
        "X_coarse": lambda t: es.downsample(t["X"], 2).replace(t["coarse"]),
        "strided": lambda t: es.conv(t["X"], t["kernel_of_8"], stride=2).replace(t["coarse"]),
        "V": lambda t: es.VarLenTensor(t["feats"], t["lengths"]),
        # Quantised and 2:4 tensors
        "scales": lambda _: torch.full((32,), 0.05),
        "zero_points": lambda _: torch.zeros(32, dtype=torch.int32),
        "Q": lambda t: es.eval(es.quantize_per_tensor(t["wide"], 0.05, 128, torch.quint8)),
        "q_params": lambda t: t["Q"].qparams,
        "Q_weight": lambda t: es.eval(es.quantize_per_tensor(t["weight"], 0.005, 0, torch.qint8)),
        "their_q": lambda t: torch.quantize_per_tensor(t["wide"], 0.05, 128, torch.quint8),
        "packed_weight": lambda t: torch.ops.quantized.linear_prepack(
            torch.quantize_per_tensor(t["weight"], 0.005, 0, torch.qint8)
        ),
        "pruned": lambda t: peers.two_of_four(t["weight"]),
        "semi_structured": lambda t: es.to_sparse_semi_structured(t["pruned"]),
        # Matrices
        "csr": lambda _: graph(n),
        "A": lambda t: es.SparseMatrix.csr(*parts_of(t["csr"])),
        "other_csr": lambda _: graph(n),
        "other_parts": lambda t: parts_of(t["other_csr"]),
        "coo_parts": lambda t: ((coo := t["csr"].to_sparse_coo()).indices(), coo.values(), (n, n)),
        "columns": lambda _: randn(32, n),
        "square": lambda _: randn(2 * tokens, 2 * tokens),
        "mostly_zero": lambda t: t["square"] * (t["square"] > 1.5),
        "pattern": lambda t: es.to_sparse(t["mostly_zero"], "csr"),
        "their_pattern": lambda t: t["mostly_zero"].to_sparse_csr(),
    }


class Inputs(dict[str, Any]):
    """Makes each operand at its first use."""

    def __init__(self, n: int, requires_grad: bool) -> None:
        super().__init__(n=n)
        self.leaves, self.others, self.requires_grad = leaves(n), others(n), requires_grad

    def __missing__(self, name: str) -> Any:
        if name in self.leaves:
            self[name] = self.leaves[name](self).requires_grad_(self.requires_grad)
        else:
            self[name] = self.others[name](self)
        return self[name]
