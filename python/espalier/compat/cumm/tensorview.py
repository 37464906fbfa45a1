"""cumm's array type, over NumPy."""

import enum
from types import SimpleNamespace
from typing import Any


class Tensor:
    """A view of a NumPy array."""

    def __init__(self, array: Any) -> None:
        self._array = array

    @property
    def shape(self) -> list[int]:
        return list(self._array.shape)

    @property
    def ndim(self) -> int:
        return int(self._array.ndim)

    def dim(self, axis: int) -> int:
        return self.shape[axis]

    def cpu(self) -> "Tensor":
        return self

    def clone(self) -> "Tensor":
        return Tensor(self.numpy())

    def numpy(self) -> Any:
        """A copy."""
        return self._array.copy()

    def numpy_view(self) -> Any:
        return self._array


def from_numpy(array: Any) -> Tensor:
    return Tensor(array)


class Activation(enum.Enum):
    None_ = 0
    ReLU = 1
    Sigmoid = 2
    LeakyReLU = 3


gemm = SimpleNamespace(Activation=Activation)
