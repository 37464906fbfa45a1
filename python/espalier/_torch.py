"""All that the compiled module uses of PyTorch. It is imported once the program has imported torch.

Tensors cross through DLPack, so one build serves every version of PyTorch.
"""

from contextlib import nullcontext
from typing import Any

import torch
from torch.autograd import forward_ad
from torch.optim.optimizer import register_optimizer_step_post_hook

import espalier._native as native
from espalier import _methods

_methods.install()

Tensor, Generator = torch.Tensor, torch.Generator
is_grad_enabled, get_num_threads = torch.is_grad_enabled, torch.get_num_threads
to_dlpack, from_dlpack = torch._C._to_dlpack, torch._C._from_dlpack
is_inference_mode = torch.is_inference_mode_enabled
is_autocasting = torch._C._is_any_autocast_enabled
# It tells whether a checkpoint is running. It is new in PyTorch 2.8.
top_hooks = getattr(torch._C._autograd, "_top_saved_tensors_default_hooks", None)


class Statement(torch.autograd.Function):  # type: ignore[misc]
    """The autograd node of one evaluation. See bridge/statement.cpp."""

    forward = staticmethod(native._forward)
    backward = staticmethod(native._backward)


# `Function.apply` adds only support for `torch.func`, whose tensors have no memory to share.
apply = super(torch.autograd.Function, Statement).apply


def _pack(tensor: Any) -> tuple[Any, int]:
    return tensor.detach(), tensor._version


def _unpack(packed: tuple[Any, int]) -> Any:
    tensor, version = packed
    if tensor._version != version:
        raise native.Error("backward: a saved tensor has been modified by an in-place operation")
    return tensor


def apply_as_built(keeps_hooks: bool, *arguments: Any) -> Any:
    """`apply` for an expression that was built with gradients on, or outside this checkpoint."""
    hooks = (
        nullcontext() if keeps_hooks else torch.autograd.graph.saved_tensors_hooks(_pack, _unpack)
    )
    with torch.enable_grad(), hooks:
        return apply(*arguments)


def outside_inference_mode(function: Any) -> Any:
    """Evaluates what was built with gradients on, whose results must not be inference tensors."""
    with torch.inference_mode(False):
        return function()


def check_mode() -> None:
    """Refuses the modes that would silently take our results for constants."""
    if torch._C._is_tracing():
        raise native.Error("eval: torch.jit.trace cannot record Espalier's kernels")
    if forward_ad._current_level >= 0:
        raise native.Error("eval: forward-mode differentiation is not supported")


def strided(gradient: Any) -> Any:
    """A gradient may be sparse, or be zeros that have no memory."""
    if gradient.layout is not torch.strided:
        return gradient.to_dense()
    if gradient._is_zerotensor():
        return torch.zeros(gradient.shape, dtype=gradient.dtype, device=gradient.device)
    return gradient


def _note_step(optimizer: Any, args: Any, kwargs: Any) -> None:
    """A fused optimiser does not count its writes in the parameters' versions."""
    for group in optimizer.param_groups:
        for parameter in group["params"] if group.get("fused") else ():
            native._note_write(parameter)


register_optimizer_step_post_hook(_note_step)


def marker(number: int) -> Any:
    """An empty tensor whose shape has the number."""
    return torch.empty(0, number, device="cpu")


def from_array(array: Any) -> Any:
    return torch.from_dlpack(array)


def draw_seed(generator: Any) -> int:
    device = "cpu" if generator is None else generator.device
    return int(torch.empty((), dtype=torch.int64, device=device).random_(generator=generator))


def autocast_dtype(is_cuda: bool) -> Any:
    """None if autocast is off for that kind of device."""
    if hasattr(torch, "get_autocast_dtype"):
        kind = "cuda" if is_cuda else "cpu"
        return torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else None
    if is_cuda:
        return torch.get_autocast_gpu_dtype() if torch.is_autocast_enabled() else None
    return torch.get_autocast_cpu_dtype() if torch.is_autocast_cpu_enabled() else None


class Gpu:
    """PyTorch's streams and memory. See bridge/gpu.hpp."""

    def current_device(self) -> int:
        return int(torch.cuda.current_device())

    def stream(self, index: int) -> int:
        return int(torch.cuda.current_stream(index).cuda_stream)

    def allocate(self, size: int, index: int) -> Any:
        """Memory for the current stream, with a `data_ptr()`; or None if there is none."""
        try:
            return torch.empty(size, dtype=torch.uint8, device=self.device(index)).untyped_storage()
        except torch.cuda.OutOfMemoryError:
            return None

    def view(self, block: Any, shape: tuple[int, ...], dtype: str) -> Any:
        """A tensor that owns the block. Autograd does not take it for a view of another."""
        return torch.empty(0, dtype=getattr(torch, dtype), device=block.device).set_(
            block, 0, shape
        )

    def device(self, index: int) -> Any:
        return torch.device("cuda", index)

    def allows_tf32(self) -> bool:
        matmul = torch.backends.cuda.matmul
        precision = getattr(matmul, "fp32_precision", None)
        return bool(matmul.allow_tf32 if precision is None else precision == "tf32")


def gpu() -> Gpu | None:
    return Gpu() if torch.cuda.is_available() else None
