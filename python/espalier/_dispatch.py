"""What PyTorch's functions do when they are given one of our tensors.

Those that we have too stay lazy, so `gate * x`, `F.silu(x)` and `nn.Linear` fuse. Any other
evaluates a dense tensor, and refuses a sparse one, since it would lose the coordinates.
"""

from collections.abc import Callable
from typing import Any

import espalier._native as native


def _rms_norm(x: Any, shape: Any, weight: Any = None, eps: float | None = None) -> Any:
    """PyTorch's default is the machine epsilon of float32, in which it computes."""
    return native.rms_norm(x, shape, weight, 2.0**-23 if eps is None else eps)


def _softplus(x: Any, beta: float = 1, threshold: float = 20) -> Any:
    return native.where(x * beta > threshold, x, native.softplus(x * beta) / beta)


_SAME_NAMES = """abs acos add asin atan atan2 bitwise_and bitwise_or bitwise_xor cat ceil clamp cos
div dropout elu erf exp exp2 expm1 floor floor_divide gelu layer_norm leaky_relu linear log log1p
log2 log_softmax logical_and logical_not logical_or matmul maximum minimum mul neg pow reciprocal
relu remainder round rsqrt sigmoid sign silu sin softmax sqrt square stack sub tan tanh
where"""
_OTHER_NAMES = {
    **{"eq": "equal", "ne": "not_equal", "lt": "less", "le": "less_equal"},
    **{"gt": "greater", "ge": "greater_equal", "truediv": "div", "floordiv": "floor_divide"},
    **{"mod": "remainder", "and": "bitwise_and", "or": "bitwise_or", "xor": "bitwise_xor"},
}
_OPS = {name: getattr(native, name) for name in _SAME_NAMES.split()}
_OPS |= {name: getattr(native, ours) for name, ours in _OTHER_NAMES.items()}
_OPS |= {
    "hardtanh": lambda x, min_val=-1.0, max_val=1.0: native.clamp(x, min_val, max_val),
    "mish": lambda x: x * native.tanh(native.softplus(x)),
    "relu6": lambda x: native.clamp(x, 0, 6),
    "rms_norm": _rms_norm,
    "softplus": _softplus,
}
_OPS |= {f"__{name}__": op for name, op in _OPS.items()}
# An op makes a new tensor even if it is asked to work in place, since ours are immutable.
_IGNORED = "inplace", "_stacklevel"


def _evaluated(value: Any, name: str) -> Any:
    if type(value) in (list, tuple):
        return type(value)(_evaluated(each, name) for each in value)
    if isinstance(value, native.Tensor):
        return value.torch()
    if isinstance(value, _CLASSES):
        raise TypeError(
            f"PyTorch's {name} cannot take an espalier.{type(value).__name__} with these arguments."
            " Use an Espalier op, or pass it the features, as in x.replace(f(x.feats))"
        )
    return value


def _torch_function(
    cls: type,
    function: Callable[..., Any],
    types: Any,
    args: tuple[Any, ...] = (),
    kwargs: dict[str, Any] | None = None,
) -> Any:
    name, kwargs = function.__name__, kwargs or {}
    op = _OPS.get(name)
    # `Tensor.where` has the condition second, and a softmax without an axis guesses one.
    differs = function.__qualname__.endswith("Base.where") or kwargs.get("dim", 0) is None
    if op is not None and not differs:
        given = {
            key: value for key, value in kwargs.items() if key not in _IGNORED and value is not None
        }
        try:
            return op(*args, **given)
        except (TypeError, native.Error):
            if cls is not native.Tensor:
                raise
    return function(
        *_evaluated(args, name), **{key: _evaluated(value, name) for key, value in kwargs.items()}
    )


_CLASSES: tuple[Any, ...] = (
    native.AnyTensor,
    native.MaskedTensor,
    native.SparseMatrix,
    native.TensorLike,
    native.Formula,
)


def install() -> None:
    for owner in _CLASSES:
        owner.__torch_function__ = classmethod(_torch_function)
