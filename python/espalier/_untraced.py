"""Keeping torch.compile out of code that only calls the compiled module."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import torch

_Function = TypeVar("_Function", bound=Callable[..., Any])
_is_compiling = getattr(torch.compiler, "is_compiling", lambda: False)


def untraced(function: _Function) -> _Function:
    """`torch.compiler.disable`, without the seconds that importing the compiler takes."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        return (torch.compiler.disable(function) if _is_compiling() else function)(*args, **kwargs)

    return cast(_Function, call)
