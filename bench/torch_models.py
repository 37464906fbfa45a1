"""TRELLIS.2's VAE and flow block in PyTorch, as functions of a checkpoint's tensors.

Each scale's map is built once in a pass.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional
from torch_convs import Eager

Tensors = dict[str, Tensor]


def norm_silu(x: Tensor, gain: Tensor | None, bias: Tensor | None, eps: float) -> Tensor:
    return functional.silu(functional.layer_norm(x, x.shape[-1:], gain, bias, eps))


def norm_mlp(
    x: Tensor, h: Tensor, norm: list[Tensor], up: list[Tensor], down: list[Tensor]
) -> Tensor:
    """A ConvNeXt block after its convolution. Each layer is a weight and a bias."""
    h = functional.layer_norm(h, h.shape[-1:], *norm, 1e-6)
    return x + functional.linear(functional.silu(functional.linear(h, *up)), *down)


@dataclass
class Level:
    voxels: Eager
    # Of a coarse level: each finer row's place among its parent's eight children.
    slots: Tensor | None = None

    @classmethod
    def of(cls, coords: Tensor, convolution: type[Eager]) -> "Level":
        """The libraries want a grid that starts at zero."""
        coords = coords - functional.pad(coords[:, 1:].amin(0).clamp(max=0) // 16 * 16, (1, 0))
        items, *grid = (coords.amax(0) + 1).tolist()
        return cls(convolution(coords, items, grid))

    @property
    def coords(self) -> Tensor:
        return self.voxels.coords

    def halved(self) -> "Level":
        cells = self.coords.long()
        parents = torch.cat([cells[:, :1], cells[:, 1:] // 2], 1)
        side = int(parents.max()) + 1
        keys = parents @ torch.tensor([side**3, side**2, side, 1])
        keys, parent = keys.unique(return_inverse=True)
        coords = parents.new_empty(len(keys), 4).index_copy_(0, parent, parents)
        voxels = Eager(coords, self.voxels.items, [side] * 3)
        return Level(voxels, 8 * parent + cells[:, 1:] % 2 @ torch.tensor([1, 2, 4]))

    def subdivided(self, guide: Tensor) -> "Level":
        """The children that `guide` [rows, 8] names, whose slots this level then has."""
        self.slots = (guide > 0).flatten().nonzero()[:, 0]
        coords = self.coords[self.slots // 8]
        child = self.slots[:, None] >> torch.arange(3, device=guide.device) & 1
        coords[:, 1:] = 2 * coords[:, 1:] + child.int()
        voxels = self.voxels
        return Level(type(voxels)(coords, voxels.items, [2 * side for side in voxels.grid]))

    def fold(self, fine: Tensor) -> Tensor:
        folded = fine.new_zeros(8 * len(self.coords), fine.shape[1])
        return folded.index_copy_(0, self.slots, fine).view(len(self.coords), -1)

    def unfold(self, coarse: Tensor) -> Tensor:
        return coarse.view(8 * len(self.coords), -1).index_select(0, self.slots)


class Model:
    def __init__(self, weights: Tensors) -> None:
        self.weights = weights

    def layer(self, name: str, like: Tensor) -> list[Tensor]:
        """The weight and the bias, which may be None. A norm's are cast once, to match `like`."""
        keys = [f"{name}.weight", f"{name}.bias"]
        for key in keys:
            if key in self.weights and self.weights[key].dtype != like.dtype:
                self.weights[key] = self.weights[key].to(like.dtype)
        return [self.weights.get(key) for key in keys]

    def linear(self, name: str, x: Tensor) -> Tensor:
        return functional.linear(x, *self.layer(name, x))

    def norm(self, name: str, x: Tensor, eps: float = 1e-6) -> Tensor:
        return functional.layer_norm(x, x.shape[-1:], *self.layer(name, x), eps)


class Blocks(Model):
    def __init__(
        self, weights: Tensors, convolution: type[Eager] = Eager, compiled: bool = False
    ) -> None:
        super().__init__(weights)
        self.convolution = convolution
        self.norm_silu = torch.compile(norm_silu) if compiled else norm_silu
        self.norm_mlp = torch.compile(norm_mlp) if compiled else norm_mlp

    def norm_conv(self, block: str, number: int, x: Tensor, level: Level) -> Tensor:
        gain, bias = self.layer(f"{block}.norm{number}", x)
        x = self.norm_silu(x, gain, bias, 1e-6)
        return level.voxels.subm(x, *self.layer(f"{block}.conv{number}", x))

    def convnext(self, block: str, x: Tensor, level: Level) -> Tensor:
        h = level.voxels.subm(x, *self.layer(f"{block}.conv", x))
        norm, up, down = (self.layer(f"{block}.{part}", x) for part in ("norm", "mlp.0", "mlp.2"))
        return self.norm_mlp(x, h, norm, up, down)

    def down(self, block: str, x: Tensor, fine: Level, coarse: Level) -> Tensor:
        h = self.norm_conv(block, 2, coarse.fold(self.norm_conv(block, 1, x, fine)), coarse)
        return h + coarse.fold(x).view(*h.shape, -1).mean(-1)

    def up(self, block: str, x: Tensor, coarse: Level, fine: Level) -> Tensor:
        self.linear(f"{block}.to_subdiv", x)
        h = self.norm_conv(block, 2, coarse.unfold(self.norm_conv(block, 1, x, coarse)), fine)
        skip = coarse.unfold(x)
        return h + skip.repeat_interleave(h.shape[1] // skip.shape[1], 1)


class Decoder(Blocks):
    """It makes the children that the case's guides name."""

    def __call__(self, case: Tensors) -> Tensor:
        level = Level.of(case["coords"], self.convolution)
        h = self.linear("from_latent", case["feats"]).to(self.weights["blocks.0.0.conv.weight"])
        for i in range(4):
            depth = 0
            while f"blocks.{i}.{depth}.conv.weight" in self.weights:
                h = self.convnext(f"blocks.{i}.{depth}", h, level)
                depth += 1
            fine = level.subdivided(case[f"guide.{i}"])
            h, level = self.up(f"blocks.{i}.{depth}", h, level, fine), fine
        return self.linear("output_layer", self.norm("", h.float(), 1e-5))


class Autoencoder(Blocks):
    def __call__(self, case: Tensors) -> Tensor:
        depths = [0, 4, 8, 16, 4]
        levels = [Level.of(case["coords"], Eager)]
        h = self.linear("encoder.input_layer", case["feats"])
        for i, depth in enumerate(depths):
            for j in range(depth):
                h = self.convnext(f"encoder.blocks.{i}.{j}", h, levels[-1])
            if i + 1 < len(depths):
                levels.append(levels[-1].halved())
                h = self.down(f"encoder.blocks.{i}.{depth}", h, levels[-2], levels[-1])
        mean, _ = self.linear("encoder.to_latent", self.norm("", h, 1e-5)).chunk(2, -1)

        h = self.linear("decoder.from_latent", mean)
        for i, depth in enumerate(reversed(depths)):
            level = levels.pop()
            for j in range(depth):
                h = self.convnext(f"decoder.blocks.{i}.{j}", h, level)
            if levels:
                h = self.up(f"decoder.blocks.{i}.{depth}", h, level, levels[-1])
        return self.linear("decoder.output_layer", self.norm("", h, 1e-5))


class FlowBlock(Model):
    HEAD_SIZE = 128

    def heads(self, name: str, x: Tensor) -> tuple[Tensor, ...]:
        heads = len(self.weights["self_attn.to_out.bias"]) // self.HEAD_SIZE
        parts = self.linear(name, x).view(len(x), -1, heads, self.HEAD_SIZE)
        return tuple(parts.unbind(1))

    def head_norm(self, name: str, x: Tensor) -> Tensor:
        gain = self.weights[f"{name}.gamma"] * self.HEAD_SIZE**0.5
        return functional.normalize(x, dim=-1) * gain.to(x)

    def rotated(self, x: Tensor, turns: Tensor) -> Tensor:
        pairs = torch.view_as_complex(x.float().unflatten(-1, (-1, 2)))
        return torch.view_as_real(pairs * turns).flatten(-2).to(x)

    def attend(
        self, name: str, q: Tensor, k: Tensor, v: Tensor, turns: Tensor | None = None
    ) -> Tensor:
        q, k = self.head_norm(f"{name}.q_rms_norm", q), self.head_norm(f"{name}.k_rms_norm", k)
        if turns is not None:
            q, k = self.rotated(q, turns), self.rotated(k, turns)
        h = functional.scaled_dot_product_attention(*(x.transpose(0, 1)[None] for x in (q, k, v)))
        return self.linear(f"{name}.to_out", h[0].transpose(0, 1).flatten(1))

    def turns(self, coords: Tensor) -> Tensor:
        count = self.HEAD_SIZE // 6
        angles = (
            coords[:, 1:, None] * 10000 ** (-torch.arange(count, device=coords.device) / count)
        ).flatten(1)
        angles = functional.pad(angles, (0, self.HEAD_SIZE // 2 - 3 * count))
        return torch.polar(torch.ones_like(angles), angles)[:, None]

    def __call__(self, case: Tensors) -> Tensor:
        x = case["feats"]
        signals = (self.weights["modulation"] + case["mod"]).to(x).chunk(6, 1)
        shift, scale, gate = signals[:3]
        q, k, v = self.heads("self_attn.to_qkv", self.norm("norm1", x) * (1 + scale) + shift)
        x = x + self.attend("self_attn", q, k, v, self.turns(case["coords"])) * gate

        (q,) = self.heads("cross_attn.to_q", self.norm("norm2", x))
        k, v = self.heads("cross_attn.to_kv", case["context"][0])
        x = x + self.attend("cross_attn", q, k, v)

        shift, scale, gate = signals[3:]
        h = self.linear("mlp.mlp.0", self.norm("norm3", x) * (1 + scale) + shift)
        return x + self.linear("mlp.mlp.2", functional.gelu(h, approximate="tanh")) * gate
