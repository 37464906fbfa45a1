"""Makes the compiled classes' methods and properties Python functions.

In code that it traces, torch.compile calls a method of nanobind's without its `self`. In
PyTorch 2.4, it also fails on a property of nanobind's.
"""

import functools
from typing import Any

import espalier._native as native


def _as_function(method: Any, name: str) -> Any:
    def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return method(self, *args, **kwargs)

    # torch.compile limits how often it compiles one code object.
    call.__code__ = call.__code__.replace(co_name=name)
    call.__name__ = call.__qualname__ = name
    return functools.wraps(method, ("__doc__", "__module__"))(call)


def install() -> None:
    compiled = type(vars(native.Tensor)["torch"])
    for owner in vars(native).values():
        for name, member in list(vars(owner).items()) if isinstance(owner, type) else ():
            if type(member) is compiled and not name.startswith("__"):
                setattr(owner, name, _as_function(member, name))
            elif type(member) is property and type(member.fget) is compiled:
                getter = _as_function(member.fget, name)
                setattr(owner, name, property(getter, member.fset, doc=member.__doc__))
