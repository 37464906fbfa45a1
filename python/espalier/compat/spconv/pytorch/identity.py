"""spconv's `Identity`."""

from typing import Any

from espalier.nn._base import Module


class Identity(Module):
    def forward(self, input: Any) -> Any:
        return input

    def input_spatial_size(self, out_size: Any) -> Any:
        return out_size
