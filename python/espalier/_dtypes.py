"""The dtypes. Every function also takes PyTorch's and NumPy's own."""

__all__ = ["bfloat16", "boolean", "float16", "float32", "int8", "int32", "int64", "uint8"]


class DType(str):
    """A dtype's name, which equals PyTorch's and NumPy's dtype of that name."""

    def __eq__(self, other: object) -> bool:
        return str(self) == str(other).removeprefix("torch.")

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__


boolean, uint8, int8, int32, int64 = map(DType, ("bool", "uint8", "int8", "int32", "int64"))
float16, bfloat16, float32 = map(DType, ("float16", "bfloat16", "float32"))
