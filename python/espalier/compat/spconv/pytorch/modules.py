"""spconv's containers, and its wrappers of PyTorch's layers."""

from collections import OrderedDict
from typing import Any

from torch import nn

from espalier._untraced import untraced
from espalier.compat._fusion import is_plain, lazy_form
from espalier.compat.spconv.pytorch.core import SparseConvTensor
from espalier.nn._base import Module

__all__ = [
    "RemoveGrid",
    "SparseBatchNorm",
    "SparseIdentity",
    "SparseModule",
    "SparseReLU",
    "SparseSequential",
    "ToDense",
    "assign_name_for_sparse_modules",
]


class SparseModule(Module):
    """A module that `SparseSequential` gives the whole tensor, and not only its features."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()
        self.name, self._sparse_unique_name = name, ""


class LazyModule(SparseModule):
    """One of our layers. `lazy` is its `forward`, but leaves the features unevaluated."""

    def lazy(self, input: SparseConvTensor) -> SparseConvTensor:
        raise NotImplementedError


class _OnFeatures:
    """Makes one of PyTorch's layers take a sparse tensor too."""

    def forward(self, input: Any) -> Any:
        apply = super().forward  # type: ignore[misc]
        return (
            input.replace_feature(apply(input.features))
            if isinstance(input, SparseConvTensor)
            else apply(input)
        )


class SparseBatchNorm(_OnFeatures, nn.BatchNorm1d):  # type: ignore[misc]
    fuses_as = nn.BatchNorm1d


class SparseSyncBatchNorm(_OnFeatures, nn.SyncBatchNorm):  # type: ignore[misc]
    pass


class SparseReLU(_OnFeatures, nn.ReLU):  # type: ignore[misc]
    fuses_as = nn.ReLU


class SparseIdentity(_OnFeatures, nn.Identity):  # type: ignore[misc]
    fuses_as = nn.Identity


def is_spconv_module(module: Any) -> bool:
    return isinstance(module, SparseModule | SparseBatchNorm | SparseReLU)


def is_sparse_conv(module: Any) -> bool:
    return isinstance(module, LazyModule) and hasattr(module, "conv1x1")


def _starts_statement(module: Any) -> bool:
    """Whether it is one of our layers, and no subclass or hook would miss its `forward`."""
    return (
        isinstance(module, LazyModule)
        and type(module).forward.__module__.startswith("espalier.")
        and is_plain(module)
    )


class SparseSequential(SparseModule):
    """Runs modules in turn. PyTorch's own get the features, unless there are no rows.

    A convolution or a pool is one statement with the norms and activations that follow it. A module
    that has a hook is called on its own, so that the hook sees its input and its result.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()
        named = len(args) == 1 and isinstance(args[0], OrderedDict)
        for name, module in [*(args[0].items() if named else enumerate(args)), *kwargs.items()]:
            self.add(module, str(name))

    def add(self, module: Any, name: str | None = None) -> None:
        name = str(len(self)) if name is None else name
        if name in self._modules:
            raise KeyError(f"there is a module named {name!r} already")
        self.add_module(name, module)

    def __getitem__(self, index: int) -> Any:
        return list(self._modules.values())[index]

    def __len__(self) -> int:
        return len(self._modules)

    def forward(self, input: Any) -> Any:
        pending = list(self._modules.values())
        while pending:
            module = pending[0]
            if isinstance(module, LazyModule):
                input, count = _fused(pending, input)
                pending = pending[count:]
                continue
            if is_spconv_module(module) or not isinstance(input, SparseConvTensor):
                input = module(input)
            elif len(input.indices) > 0:
                input = input.replace_feature(module(input.features))
            pending = pending[1:]
        return input


@untraced
def _fused(modules: list[Any], input: SparseConvTensor) -> tuple[Any, int]:
    """Runs the first module, and as many of the others as can join it. Gives their number."""
    if not _starts_statement(modules[0]):
        return modules[0](input), 1
    result = modules[0].lazy(input)
    h, count = result.features, 1
    while count < len(modules) and (apply := lazy_form(modules[count], h)) is not None:
        h, count = apply(modules[count], h), count + 1
    return result.replace_feature(h.torch()), count


def assign_name_for_sparse_modules(module: Any) -> None:
    for name, each in module.named_modules():
        if isinstance(each, SparseModule):
            each._sparse_unique_name = name


class ToDense(SparseModule):
    def forward(self, x: SparseConvTensor) -> Any:
        return x.dense()


class RemoveGrid(SparseModule):
    def forward(self, x: SparseConvTensor) -> SparseConvTensor:
        x.grid = None
        return x
