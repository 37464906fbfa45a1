"""Batch normalisation, which unlike the ops writes to its running statistics."""

from typing import Any

import espalier._native as native


def batch_norm(
    input: Any,
    running_mean: Any,
    running_var: Any,
    weight: Any = None,
    bias: Any = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Any:
    """Normalises each channel (the last axis) over all rows, and gives a lazy result.

    In training it evaluates its input and that batch's statistics, and updates the running ones in
    place unless they are None. With fewer than two rows it uses the running ones, if it has them.
    """
    ragged = isinstance(input, native.VarLenTensor)
    x = (
        input.lazy_feats
        if ragged
        else input
        if isinstance(input, native.Tensor)
        else native.Tensor(input)
    )
    _check_statistics(x, running_mean, running_var, training)
    rows = x.numel() // max(x.shape[-1], 1)
    mean, variance = running_mean, running_var
    measures = (training and rows > 1) or mean is None
    if measures:
        x = native.eval(x)
        mean, variance = native._batch_moments(x)
    elif x.requires_grad or getattr(weight, "requires_grad", False):
        # A later batch may update the statistics before this one's backward pass.
        mean, variance = (
            each.clone() if hasattr(each, "clone") else each.copy() for each in (mean, variance)
        )
    y = native._batch_normalized(x, mean, variance, weight, bias, eps)
    # The update comes last, so that a call that is refused changes nothing.
    if measures and running_mean is not None:
        _blend(running_mean, mean, momentum)
        _blend(running_var, variance, momentum, rows / (rows - 1))
    return input.replace(y) if ragged else y


def _check_statistics(x: Any, mean: Any, variance: Any, training: bool) -> None:
    if len(x.shape) == 0:
        raise native.Error("batch_norm: the input needs an axis of channels, but is a scalar")
    if mean is None and variance is None and training:
        return
    for name, given in (("running_mean", mean), ("running_var", variance)):
        if given is None:
            raise native.Error(
                f"batch_norm: {name} is None; only in training may both statistics be None"
            )
        if tuple(given.shape) != (x.shape[-1],):
            raise native.Error(
                f"batch_norm: {name} must have one value for each channel of the input "
                f"{list(x.shape)}, but its shape is {list(given.shape)}"
            )


def _blend(running: Any, latest: Any, momentum: float, correction: float = 1) -> None:
    values = latest.detach().torch() if hasattr(running, "detach") else latest.detach().numpy()
    running *= 1 - momentum
    running += values * (momentum * correction)
