"""Imports Pointcept's Point Transformer V3 on a CPU, with plain PyTorch for its GPU packages."""

import importlib
import itertools
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


class AttributeDict(dict[str, Any]):
    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value


class DropPath(nn.Dropout):  # type: ignore[misc]
    def forward(self, x: Tensor) -> Tensor:
        return x * super().forward(x.new_ones(len(x), 1)) if self.training else x


def segment_csr(x: Tensor, offsets: Tensor, reduce: str) -> Tensor:
    return torch.segment_reduce(x, reduce, offsets=offsets)


def patch_attention(qkv: Tensor, offsets: Tensor, softmax_scale: float, **_: object) -> Tensor:
    """PyTorch's flash kernel, on each run of patches that have the same length."""
    runs = [(size, len(list(run))) for size, run in itertools.groupby(offsets.diff().tolist())]
    pieces = []
    for part, (size, count) in zip(qkv.split([a * b for a, b in runs]), runs, strict=True):
        q, k, v = part.unflatten(0, (count, size)).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(q, k, v, scale=softmax_scale)
        pieces.append(mixed.transpose(1, 2).flatten(0, 1))
    return pieces[0] if len(pieces) == 1 else torch.cat(pieces)


def lovasz_softmax(logits: Tensor, labels: Tensor) -> Tensor:
    truth = functional.one_hot(labels, logits.shape[1]).T.float()
    present = truth.any(1)
    truth = truth[present]
    errors, order = (truth - logits.softmax(1).T[present]).abs().sort(descending=True)
    hits = truth.gather(1, order).cumsum(1)
    total = hits[:, -1:]
    jaccard = 1 - (total - hits) / (total + torch.arange(1, len(labels) + 1) - hits)
    return (errors * jaccard.diff(prepend=torch.zeros(len(truth), 1))).sum(1).mean()


def backbone(checkout: Path, in_channels: int, random: bool) -> Any:
    """In float32 throughout. Unless it is `random`, training drops and shuffles nothing."""
    modules: dict[str, Any] = sys.modules
    modules["addict"] = SimpleNamespace(Dict=AttributeDict)
    modules["torch_scatter"] = SimpleNamespace(segment_csr=segment_csr)
    modules["timm.models.layers"] = SimpleNamespace(DropPath=DropPath)
    modules["flash_attn"] = SimpleNamespace(flash_attn_varlen_qkvpacked_func=patch_attention)
    setattr(Tensor, "half", lambda self: self)  # noqa: B010
    # spconv's backward pass asks for a stream even on the CPU.
    setattr(importlib.import_module("spconv.pytorch.ops"), "get_current_stream", lambda: 0)  # noqa: B010
    sys.path.append(str(checkout.resolve().parent))
    source = importlib.import_module(f"{checkout.resolve().name}.model")
    model = source.PointTransformerV3(in_channels, drop_path=0.3 * random)
    for module in model.modules():
        if hasattr(module, "shuffle_orders"):
            module.shuffle_orders = random
    return model
