"""Makes the compiled classes' methods Python functions.

In code that it traces, torch.compile calls a method of nanobind's without its `self`.
"""

import functools
from typing import Any

import espalier._native as native


def _as_function(method: Any) -> Any:
    def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return method(self, *args, **kwargs)

    # torch.compile limits how often it compiles one code object.
    call.__code__ = call.__code__.replace(co_name=method.__name__)
    return functools.wraps(method)(call)


def install() -> None:
    compiled = type(vars(native.Tensor)["torch"])
    for owner in vars(native).values():
        for name, member in list(vars(owner).items()) if isinstance(owner, type) else ():
            if type(member) is compiled and not name.startswith("__"):
                setattr(owner, name, _as_function(member))
