"""Sums of tensors that have different voxels."""

import torch

from espalier.compat._rows import Rows
from espalier.compat._unsupported import missing_names
from espalier.compat.spconv.pytorch.core import IndiceDict, SparseConvTensor


def sparse_add(*tens: SparseConvTensor) -> SparseConvTensor:
    """The sum on the union of the voxels."""
    first = tens[0]
    for each in tens:
        if (each.spatial_shape, int(each.batch_size)) != (
            first.spatial_shape,
            int(first.batch_size),
        ):
            raise ValueError("sparse_add: the tensors must have one spatial shape and batch size")
    together = Rows(
        torch.cat([each.indices for each in tens]), first.spatial_shape, int(first.batch_size)
    )
    total = together.placement.gather(torch.cat([each.features for each in tens]), "sum")
    # If one tensor has all the voxels, the result takes its rows, so that its keys stay valid.
    largest = max(tens, key=lambda each: len(each.indices))
    rows = largest.rows()
    if rows.placement.set.rows == total.rows and not rows.placement.has_duplicates:
        return largest.replace_feature(
            rows.placement.spread(total.reindex(rows.placement.set)).torch()
        )
    result = first.on_rows(
        total.feats, Rows.of_result(total, len(first.spatial_shape), together.items)
    )
    result.indice_dict = IndiceDict(rows=result.rows())
    return result


sparse_add_hash_based = sparse_add

globals().update(
    missing_names(
        __name__,
        """indice_conv indice_inverse_conv indice_subm_conv implicit_gemm indice_maxpool
        SparseConvFunction SparseInverseConvFunction SubMConvFunction""",
    )
)
