"""Making batches for a DataLoader."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from espalier.compat.torchsparse.tensor import SparseTensor


def sparse_collate(inputs: Sequence[SparseTensor]) -> SparseTensor:
    """Joins tensors whose coordinates are [N, 3], and puts each one's number before those."""
    if any(each.stride != inputs[0].stride for each in inputs):
        raise ValueError("sparse_collate: the tensors must have one stride")
    cells = [torch.as_tensor(each.coords) for each in inputs]
    coords = [
        torch.cat([part.new_full((len(part), 1), item), part], 1) for item, part in enumerate(cells)
    ]
    return SparseTensor(
        torch.cat([torch.as_tensor(each.feats) for each in inputs]),
        torch.cat(coords),
        inputs[0].stride,
    )


def sparse_collate_fn(inputs: Sequence[Any]) -> Any:
    """Collates each entry of a list of dicts. Arrays are stacked, and other values listed."""
    if not isinstance(inputs[0], dict):
        return inputs
    return {name: _collated([each[name] for each in inputs]) for name in inputs[0]}


def _collated(values: list[Any]) -> Any:
    if isinstance(values[0], SparseTensor):
        return sparse_collate(values)
    if isinstance(values[0], np.ndarray | torch.Tensor):
        return torch.stack([torch.as_tensor(each) for each in values])
    return sparse_collate_fn(values)
