"""The workloads of workloads.cpp, in PyTorch and in spconv and FlexGEMM where they import."""

from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import gelu, layer_norm, linear, scaled_dot_product_attention, silu
from torch_convs import Eager, convolutions, neighbors

Run = Callable[[], Tensor]
# A peer is set up only when its turn comes, so that a failure costs no more than its own time.
Peers = dict[str, Callable[[], Run]]


def scattered(counts: Tensor) -> Tensor:
    """[2, entries] of a square matrix whose rows have these counts, as in matrices.cpp."""
    prime, factor = 2147483647, 48271
    rows = torch.repeat_interleave(counts)
    entries = torch.arange(len(rows), device=rows.device)
    return torch.stack([rows, entries * entries % prime * factor % prime % len(counts)])


class Scene:
    """The voxels, and each workload's peers on them."""

    def __init__(self, folder: Path, device: str, dtype: torch.dtype, small: bool) -> None:
        """`folder` has the voxels and the networks' cases, as Espalier saved them."""
        coords = load_file(folder / "coords.safetensors")["coords"]
        coords[:, 1:] -= coords[:, 1:].amin(0)  # The libraries want a grid that starts at zero.
        self.coords = coords.to(device)
        self.item = self.coords[:, 0].long()
        self.items, *self.grid = (coords.amax(0) + 1).tolist()
        self.folder, self.device, self.dtype, self.small = folder, device, dtype, small
        self.convolutions = convolutions(device, dtype)
        # What `torch.compile` is paired with, since it cannot compile a sparse convolution.
        self.best_convolution = [*self.convolutions.values()][-1] if device == "cuda" else Eager
        self.bytes_drawn = 0

    def random(self, *shape: int) -> Tensor:
        values = self.coords.new_empty(shape, dtype=self.dtype).uniform_(-1, 1)
        self.bytes_drawn += values.nbytes
        return values

    def case(self, name: str) -> dict[str, Tensor]:
        tensors: dict[str, Tensor] = load_file(self.folder / f"{name}.safetensors", self.device)
        self.bytes_drawn += sum(t.nbytes for key, t in tensors.items() if key != "result")
        return tensors

    def size(self, usual: int, if_small: int) -> int:
        return if_small if self.small else usual

    @cached_property
    def voxels(self) -> dict[type[Eager], Eager]:
        """For each kind of convolution, the voxels with its map."""
        kinds = self.convolutions.values()
        return {kind: kind(self.coords, self.items, self.grid) for kind in kinds}

    def adaln(self) -> Peers:
        x, item = self.random(len(self.coords), 128), self.item
        scale, shift, gate = self.random(3, self.items, 128)

        def run() -> Tensor:
            normed = layer_norm(x, (128,), eps=1e-6)
            return x + gate[item] * silu(normed * (1 + scale)[item] + shift[item])

        return {"eager": lambda: run, "compiled": lambda: torch.compile(run)}

    def norm_silu(self) -> Peers:
        x, (gain, bias) = self.random(len(self.coords), 64), self.random(2, 64)

        def run() -> Tensor:
            return silu(layer_norm(x, (64,), gain, bias, 1e-6))

        return {"eager": lambda: run, "compiled": lambda: torch.compile(run)}

    def down_up(self) -> Peers:
        x, halved = self.random(len(self.coords), 64), self.coords.clone()
        halved[:, 1:] //= 2
        _, parent, children = halved.unique(dim=0, return_inverse=True, return_counts=True)
        share = children.reciprocal().to(x).unsqueeze(1)

        def run() -> Tensor:
            sums = x.new_zeros(len(share), 64).index_add_(0, parent, x)
            return x + (sums * share)[parent]

        return {"eager": lambda: run, "compiled": lambda: torch.compile(run)}

    def neighbor_map(self) -> Peers:
        # The libraries build maps only inside a convolution, so theirs is given the least work
        # that their kernels take. There is no result to compare.
        channels = 1 if self.dtype == torch.float32 else 16
        coords, operands = self.coords.clone(), self.conv_operands(channels)

        def with_library(kind: type[Eager]) -> Run:
            return lambda: kind(coords, self.items, self.grid).subm(*operands)

        peers: Peers = {
            name: partial(with_library, kind) for name, kind in self.convolutions.items()
        }
        return peers | {"eager": lambda: partial(neighbors, coords)}

    def conv(self, channels: int) -> Peers:
        operands = self.conv_operands(channels)

        def prepare(kind: type[Eager]) -> Run:
            return partial(self.voxels[kind].subm, *operands)

        return {name: partial(prepare, kind) for name, kind in self.convolutions.items()}

    def convnext(self, train: bool = False) -> Peers:
        x, weight, bias = self.conv_operands(64)
        up, down = 0.1 * self.random(256, 64), 0.1 * self.random(64, 256)
        up_bias, per_channel = self.random(256), [self.random(64) for _ in range(3)]
        gain, shift, down_bias = per_channel

        def rest(h: Tensor) -> Tensor:
            hidden = silu(linear(layer_norm(h, (64,), gain, shift, 1e-6), up, up_bias))
            return x + linear(hidden, down, down_bias)

        def prepare(kind: type[Eager], compiled: bool = False) -> Run:
            then = torch.compile(rest) if compiled else rest
            if not train:
                return lambda: then(self.voxels[kind].subm(x, weight, bias))

            leaves = [
                t.requires_grad_() for t in (x, weight, bias, up, down, up_bias, *per_channel)
            ]
            # FlexGEMM's map must be built with gradients on, if it is to serve them.
            voxels = (
                self.voxels[kind] if kind is Eager else kind(self.coords, self.items, self.grid)
            )

            def run() -> Tensor:
                with torch.enable_grad():
                    y = then(voxels.subm(x, weight, bias))
                    return torch.autograd.grad(y.square().mean(), leaves)[1]

            return run

        peers: Peers = {name: partial(prepare, kind) for name, kind in self.convolutions.items()}
        return peers | {"compiled": partial(prepare, self.best_convolution, compiled=True)}

    def sum_of_rows(self) -> Peers:
        x = self.random(len(self.coords), 128)
        return {"eager": lambda: partial(x.sum, 0)}

    def mean_of_vector(self) -> Peers:
        x = self.random(len(self.coords) * 128)
        return {"eager": lambda: x.mean}

    def linear_up(self) -> Peers:
        rows, inputs, outputs = self.size(16384, 128), self.size(1536, 128), self.size(8192, 384)
        x, weight = self.random(rows, inputs), 0.03 * self.random(outputs, inputs)
        bias = self.random(outputs)

        def run() -> Tensor:
            return gelu(linear(x, weight, bias), approximate="tanh")

        return {"eager": lambda: run, "compiled": lambda: torch.compile(run)}

    def linear_down(self) -> Peers:
        rows, inputs, outputs = self.size(16384, 128), self.size(8192, 128), self.size(1536, 384)
        x, weight = self.random(rows, inputs), 0.01 * self.random(outputs, inputs)
        bias, skip = self.random(outputs), self.random(rows, outputs)

        def run() -> Tensor:
            return skip + linear(x, weight, bias)

        return {"eager": lambda: run, "compiled": lambda: torch.compile(run)}

    def attention(self, lengths: tuple[int, ...], heads: int, head_size: int) -> Peers:
        # Each item is given in the layout that suits PyTorch, and the results are not joined.
        items = [self.random(3, 1, heads, n // self.size(1, 64), head_size) for n in lengths]

        def run() -> Tensor:
            return [scaled_dot_product_attention(*qkv) for qkv in items][-1]

        def with_cudnn() -> Tensor:
            with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
                return run()

        peers: Peers = {"eager": lambda: run}
        if self.device == "cuda" and self.dtype != torch.float32:
            peers["cuDNN"] = lambda: with_cudnn
        return peers

    def windows(self) -> Peers:
        # Windows with as many voxels make one batch, so that nothing is padded or masked.
        qkv, cells = self.random(len(self.coords), 3, 4, 32), self.coords.clone()
        cells[:, 1:] //= 4
        _, window, sizes = cells.unique(dim=0, return_inverse=True, return_counts=True)
        order = window.argsort(stable=True)
        batches = [order[sizes[window[order]] == n].view(-1, n) for n in sizes.unique().tolist()]

        def run() -> Tensor:
            y = qkv.new_empty(len(qkv), 4, 32)
            for rows in batches:
                q, k, v = qkv[rows].permute(2, 0, 3, 1, 4)
                y[rows] = scaled_dot_product_attention(q, k, v).transpose(1, 2)
            return y

        return {"eager": lambda: run}

    def spmm(self) -> Peers:
        sources = neighbors(self.coords)
        indices = torch.stack([(sources >= 0).nonzero()[:, 1], sources[sources >= 0]])
        return self.products(self.csr(indices, len(self.coords)))

    def spmm_power_law(self) -> Peers:
        side = len(self.coords)
        counts = side // torch.arange(1, side + 1, device=self.coords.device)
        return self.products(self.csr(scattered(counts), side))

    def spmm_blocked(self) -> Peers:
        side = len(self.coords) // 256 + 1
        blocks = self.csr(scattered(self.item.new_full((side,), 16)), side)
        offsets, columns = blocks.crow_indices(), blocks.col_indices()
        values = self.random(len(columns), 16, 16)
        return self.products(torch.sparse_bsr_tensor(offsets, columns, values, (16 * side,) * 2))

    def csr(self, indices: Tensor, side: int) -> Tensor:
        values = self.random(indices.shape[1])
        return torch.sparse_coo_tensor(indices, values, (side, side)).to_sparse_csr()

    def products(self, matrix: Tensor) -> Peers:
        x = self.random(matrix.shape[1], 64)
        if self.device == "cpu":  # It has no sparse products of half types.
            matrix, x = matrix.float(), x.float()

        def as_csr() -> Run:
            # int32 indices spare PyTorch a conversion in each product.
            csr = matrix.to_sparse_coo().to_sparse_csr()
            offsets, columns = csr.crow_indices().int(), csr.col_indices().int()
            narrow = torch.sparse_csr_tensor(offsets, columns, csr.values(), csr.shape)
            return lambda: narrow @ x

        return {"eager": lambda: lambda: matrix @ x, "int32 CSR": as_csr}

    def conv_operands(self, channels: int) -> tuple[Tensor, Tensor, Tensor]:
        weight = 0.05 * self.random(channels, 3, 3, 3, channels)
        return self.random(len(self.coords), channels), weight, self.random(channels)


WORKLOADS: dict[str, Callable[[Scene], Peers]] = {
    "adaln": Scene.adaln,
    "norm_silu": Scene.norm_silu,
    "down_up": Scene.down_up,
    "neighbor_map": Scene.neighbor_map,
    "conv32": partial(Scene.conv, channels=32),
    "conv64": partial(Scene.conv, channels=64),
    "conv128": partial(Scene.conv, channels=128),
    "convnext": Scene.convnext,
    "convnext_train": partial(Scene.convnext, train=True),
    "attention": partial(Scene.attention, lengths=(2560, 1024, 512), heads=8, head_size=64),
    "attention128": partial(Scene.attention, lengths=(4096,), heads=12, head_size=128),
    "windows": Scene.windows,
    "spmm": Scene.spmm,
    "spmm_power_law": Scene.spmm_power_law,
    "spmm_blocked": Scene.spmm_blocked,
}

# These are sized for a GPU, and race only when they are named.
LARGE_WORKLOADS: dict[str, Callable[[Scene], Peers]] = {
    "sum_of_rows": Scene.sum_of_rows,
    "mean_of_vector": Scene.mean_of_vector,
    "linear_up": Scene.linear_up,
    "linear_down": Scene.linear_down,
    "conv256": partial(Scene.conv, channels=256),
}
