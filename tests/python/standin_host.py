"""A small tensor library over the CUDA driver, in PyTorch's place where that has no CUDA.

Like PyTorch it has a current stream and an allocator, and its tensors support DLPack.
"""

import ctypes
import math
import weakref
from contextlib import contextmanager
from ctypes import POINTER, byref, c_int, c_int64, c_size_t, c_uint8, c_uint16, c_uint64, c_void_p

import torch

driver = ctypes.CDLL("libcuda.so.1")
CODES = {torch.int32: 0, torch.int64: 0, torch.float16: 2, torch.float32: 2}
NON_BLOCKING, DL_CUDA = 1, 2


def call(name, *arguments):
    status = getattr(driver, name)(*arguments)
    assert status == 0, f"{name} gave {status}"


class Managed(ctypes.Structure):
    _fields_ = [
        *[("data", c_void_p), ("device", c_int * 2), ("ndim", c_int)],
        *[("code", c_uint8), ("bits", c_uint8), ("lanes", c_uint16)],
        *[("shape", POINTER(c_int64)), ("strides", c_void_p), ("offset", c_uint64)],
        *[("context", c_void_p), ("deleter", c_void_p)],
    ]


class Block:
    """Its memory is never given back, so freeing needs no order."""

    def __init__(self, size):
        self.address = c_uint64()
        call("cuMemAlloc_v2", byref(self.address), c_size_t(max(size, 1)))

    def data_ptr(self):
        return self.address.value


class Tensor:
    def __init__(self, host, block, shape, dtype):
        self.host, self.block, self.shape, self.dtype = host, block, tuple(shape), dtype
        self.bytes = c_size_t(math.prod(shape) * dtype.itemsize)

    def __dlpack_device__(self):
        return DL_CUDA, 0

    def __dlpack__(self, **options):
        shape = (c_int64 * len(self.shape))(*self.shape)
        bits = 8 * self.dtype.itemsize
        managed = Managed(
            self.block.data_ptr(), (DL_CUDA, 0), len(shape), CODES[self.dtype], bits, 1, shape
        )
        self.host.exported.append(managed)
        make = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, ctypes.c_char_p, c_void_p)
        return make(("PyCapsule_New", ctypes.pythonapi))(
            ctypes.addressof(managed), b"dltensor", None
        )

    def cpu(self):
        result = torch.empty(self.shape, dtype=self.dtype)
        call(
            "cuMemcpyDtoHAsync_v2",
            c_void_p(result.data_ptr()),
            self.block.address,
            self.bytes,
            self.host.current,
        )
        call("cuStreamSynchronize", self.host.current)
        return result


class Host:
    """It has the methods of `espalier._torch.Gpu`, and those that the tests use."""

    def __init__(self):
        context = c_void_p()
        call("cuInit", 0)
        call("cuDevicePrimaryCtxRetain", byref(context), 0)
        call("cuCtxSetCurrent", context)
        self.current, self.tf32, self.is_full = c_void_p(), False, False
        self.blocks, self.exported = weakref.WeakSet(), []

    def current_device(self):
        return 0

    def stream(self, index):
        return self.current.value or 0

    def allocate(self, size, index):
        if self.is_full:
            return None
        block = Block(size)
        self.blocks.add(block)
        return block

    def view(self, block, shape, dtype):
        return Tensor(self, block, shape, getattr(torch, dtype))

    def allows_tf32(self):
        return self.tf32

    def upload(self, tensor):
        """It is only queued, on the current stream."""
        result = Tensor(self, self.allocate(tensor.nbytes, 0), tensor.shape, tensor.dtype)
        call(
            "cuMemcpyHtoDAsync_v2",
            result.block.address,
            c_void_p(tensor.data_ptr()),
            result.bytes,
            self.current,
        )
        return result

    @contextmanager
    def side_stream(self):
        before, self.current = self.current, c_void_p()
        call("cuStreamCreate", byref(self.current), NON_BLOCKING)
        try:
            yield
        finally:
            self.current = before

    def set_tf32(self, on):
        self.tf32 = on

    def in_use(self):
        return len(self.blocks)
