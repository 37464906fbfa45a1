"""Importing `spconv.pytorch` as `espalier.compat.spconv.pytorch`, so that each is one module."""

import importlib
import importlib.abc
import importlib.machinery
import importlib.util
import sys
from collections.abc import Sequence
from types import ModuleType

from espalier.compat._unsupported import MISSING_MODULES, missing_module

_PREFIX = "espalier.compat."


class _Finder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        package = sys.modules.get(name.partition(".")[0])
        if "." not in name or not getattr(package, "__name__", "").startswith(_PREFIX):
            return None
        exists = _is_missing(name) or importlib.util.find_spec(_ours(name)) is not None
        return importlib.machinery.ModuleSpec(name, self) if exists else None

    def exec_module(self, module: ModuleType) -> None:
        # The import system gives whatever is in `sys.modules` afterwards.
        name = module.__name__
        sys.modules[name] = (
            missing_module(name) if _is_missing(name) else importlib.import_module(_ours(name))
        )


def _ours(name: str) -> str:
    """torchsparse has a module for each kind of layer, and we have one for all."""
    layers = "torchsparse.nn.modules"
    return _PREFIX + (layers if name.startswith(f"{layers}.") else name)


def _is_missing(name: str) -> bool:
    return any(f"{name}.".startswith(f"{missing}.") for missing in MISSING_MODULES)


_FINDER = _Finder()


def alias(name: str) -> None:
    """Replaces the module `name`, which is being imported, and all beneath it, by ours."""
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)
    sys.modules[name] = importlib.import_module(_PREFIX + name)
