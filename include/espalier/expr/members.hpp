// The ops that are also members of tensors and expressions: `x.sum(0)` is `sum(x, 0)`.
#pragma once

#include "espalier/core/dims.hpp"
#include "espalier/core/options.hpp"
#include "espalier/expr/op_entry.hpp"
#include "espalier/expr/subscript.hpp"

// The list is expanded here for the functions, and again in `Methods` for the members.
// expr/op_entry.hpp explains an entry.
// clang-format off
#define ESPALIER_DETAIL_REDUCTION_ARGS \
  tensor(x), option(const Dims&, dims, {}), option(bool, keepdim, false)
#define ESPALIER_DETAIL_REDUCTION(OP, name, doc, ...) OP(name, dense, rowwise, doc, __VA_ARGS__)

#define ESPALIER_DETAIL_MEMBER_OPS(OP)                                                             \
  OP(reshape, like(x), rowwise,                                                                    \
     "Gives a dense tensor the shape `shape`. For a sparse or variable-length tensor, `shape` "    \
     "is the new shape of each row. One size may be -1, and is then inferred. Throws if the "      \
     "number of elements would change.",                                                           \
     tensor(x), option(const Dims&, shape))                                                        \
  OP(permute, like(x), rowwise,                                                                    \
     "Reorders the axes: axis i of the result is axis `order[i]` of `x`. Throws unless `order` "   \
     "names each axis once, and keeps the items of a sparse or variable-length tensor first.",     \
     tensor(x), option(const Dims&, order))                                                        \
  OP(to_dense, dense, rowwise,                                                                     \
     "Converts a sparse tensor to a volume [B, X, Y, Z, channels…], or a variable-length one to "  \
     "[B, longest item, channels…], with zeros in the gaps. With channels first, the channels "    \
     "follow B instead. Throws if a coordinate is negative.",                                      \
     varlen_or_sparse(x), option(Channels, channels, Channels::last))                              \
  OP(spatial_coords, sparse, rowwise,                                                              \
     "Returns a sparse tensor on the same voxels whose features are each voxel's (x, y, z), as "   \
     "int32 [N, 3]. Use it to compute with coordinates in an expression.",                         \
     sparse_rows(x))                                                                               \
  OP(drop_finer_scales, sparse, rowwise,                                                           \
     "Returns `x` without its link to the finer voxels that it was pooled or convolved from. "     \
     "Those can then be freed, but `upsample` and `inverse_conv` can no longer restore them.",     \
     sparse(x))                                                                                    \
  OP(reduce, dense, rowwise,                                                                       \
     "Reduces the axes `dims` by `op`, or all axes by default, to a dense tensor. With "           \
     "`keepdim`, the reduced axes stay with size 1. For a sparse or variable-length tensor, "      \
     "axis 0 means all rows of all items. If it is not in `dims`, each item's rows are still "     \
     "reduced, and the result has one entry for each item. Throws if `dims` repeats an axis, or "  \
     "if `op` is `first`.",                                                                        \
     tensor(x), option(Reduction, op), option(const Dims&, dims, {}), option(bool, keepdim, false)) \
  ESPALIER_DETAIL_REDUCTION(OP, sum,                                                               \
                            "Adds up the elements along `dims`, as `reduce` describes. Integers "  \
                            "give int64.",                                                         \
                            ESPALIER_DETAIL_REDUCTION_ARGS)                                        \
  ESPALIER_DETAIL_REDUCTION(OP, mean,                                                              \
                            "Averages the elements along `dims`, as `reduce` describes. "          \
                            "Integers give float32.",                                              \
                            ESPALIER_DETAIL_REDUCTION_ARGS)                                        \
  ESPALIER_DETAIL_REDUCTION(OP, prod,                                                              \
                            "Multiplies the elements along `dims`, as `reduce` describes. "        \
                            "Integers give int64.",                                                \
                            ESPALIER_DETAIL_REDUCTION_ARGS)                                        \
  ESPALIER_DETAIL_REDUCTION(OP, max,                                                               \
                            "Returns the largest element along `dims`, as `reduce` describes. "    \
                            "For the larger of two tensors, use `maximum`.",                       \
                            ESPALIER_DETAIL_REDUCTION_ARGS)                                        \
  ESPALIER_DETAIL_REDUCTION(OP, min,                                                               \
                            "Returns the smallest element along `dims`, as `reduce` describes. "   \
                            "For the smaller of two tensors, use `minimum`.",                      \
                            ESPALIER_DETAIL_REDUCTION_ARGS)                                        \
  ESPALIER_DETAIL_REDUCTION(OP, std,                                                               \
                            "Computes the standard deviation along `dims`, which is the square "   \
                            "root of `var` with the same arguments.",                              \
                            ESPALIER_DETAIL_REDUCTION_ARGS, option(int, correction, 0))
// clang-format on

namespace espalier {

ESPALIER_DETAIL_MEMBER_OPS(ESPALIER_DETAIL_OP)

ESPALIER_DETAIL_OP(index, like(x), rowwise,
                   "Selects items, or entries of a dense tensor's first axis, as `x[which]` does. "
                   "`which` is an integer, a `Slice`, a list of integers or a boolean mask; the "
                   "last two may be tensors. The selected items are numbered from 0 again. An "
                   "integer removes a dense tensor's axis, and gives any other tensor one item. "
                   "Throws if an index is out of range or a mask has the wrong length. To select "
                   "rows, use `prune`.",
                   tensor(x), option(const detail::Subscript&, which))

ESPALIER_DETAIL_OP(replace, like(x), rowwise,
                   "Returns a tensor with the items and the voxels of `x`, and with the features "
                   "`feats`. It shares the index maps of `x`. Throws unless `feats` has as many "
                   "rows as `x`.",
                   varlen_rows(x), tensor(feats))

ESPALIER_DETAIL_OVERLOAD(replace, sparse,
                         "Puts `feats` on new coordinates, which have the scale of `x` and no "
                         "grid. `coords` holds integers: [N, 4] as (item, x, y, z), or [N, 3] to "
                         "keep the items of `x`. For example, `x.replace(x, x.spatial_coords() + "
                         "3)` shifts every voxel.",
                         sparse_rows(x), tensor(feats), evaluated(coords))

// These members call functions that are built from several ops.
ESPALIER_DETAIL_COMPOSITE(unbind, auto, [like(x)],
                          "Splits `x` along axis `dim` into a list of lazy tensors, with the "
                          "result of `select` for each entry.",
                          operand(x), option(int, dim, 0));
/// Returns a vector with each item's features. For a sparse tensor it returns a pair of such
/// vectors: the features and the coordinates.
template <Expression X>
auto to_tensor_list(const X& x);

}  // namespace espalier
