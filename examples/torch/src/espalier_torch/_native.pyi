from collections.abc import Sequence

_Stream = tuple[int, int]

class Error(RuntimeError): ...

class CoordinateSet:
    def __init__(self, coords: object, stream: _Stream) -> None: ...

class Pass:
    def __init__(
        self,
        voxels: CoordinateSet,
        operands: Sequence[object],
        needs_grad: Sequence[bool],
        stream: _Stream,
    ) -> None: ...
    def result(self, stream: _Stream) -> object: ...
    def gradients(self, of_result: object, stream: _Stream) -> list[object]: ...

def stats() -> dict[str, int]: ...
