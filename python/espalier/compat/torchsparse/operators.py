"""Joining torchsparse's tensors."""

from collections.abc import Sequence

import torch

from espalier._untraced import untraced
from espalier.compat._rows import Rows
from espalier.compat.torchsparse.tensor import SparseTensor


def cat(inputs: Sequence[SparseTensor]) -> SparseTensor:
    """Joins the channels of tensors that have the same rows."""
    return inputs[0].with_feats(torch.cat([each.feats for each in inputs], 1))


@untraced
def generative_add(a: SparseTensor, b: SparseTensor) -> SparseTensor:
    """The sum on the union of the voxels."""
    total = Rows(torch.cat([a.coords, b.coords]), None, None).placement.gather(
        torch.cat([a.feats, b.feats]), "sum"
    )
    result = (a if len(a.feats) >= len(b.feats) else b).with_feats(total.feats)
    result.coords = total.coords
    return result
