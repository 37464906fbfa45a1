// The ops that are also members of tensors and expressions. The list is expanded here, for the
// functions, and again in `Methods`, for the members. expr/op_entry.hpp explains an entry.
#pragma once

#include "espalier/core/dims.hpp"
#include "espalier/core/options.hpp"
#include "espalier/expr/op_entry.hpp"
#include "espalier/expr/subscript.hpp"

// clang-format off
#define ESPALIER_DETAIL_REDUCTION_ARGS \
  tensor(x), option(const Dims&, dims, {}), option(bool, keepdim, false)
#define ESPALIER_DETAIL_REDUCTION(OP, name, doc, ...) OP(name, dense, rowwise, doc, __VA_ARGS__)

#define ESPALIER_DETAIL_MEMBER_OPS(OP)                                                             \
  OP(reshape, like(x), rowwise,                                                                    \
     "`shape` is that of a dense tensor, or of one row of any other. One size may be -1.",         \
     tensor(x), option(const Dims&, shape))                                                        \
  OP(permute, like(x), rowwise,                                                                    \
     "Axis i of the result is axis `order[i]` of `x`. Items stay first.",                          \
     tensor(x), option(const Dims&, order))                                                        \
  OP(to_dense, dense, rowwise,                                                                     \
     "Gives [items, X, Y, Z, channels…] for a sparse tensor, and [items, longest, channels…] for " \
     "a variable-length one. The rest is zeros.",                                                  \
     varlen_or_sparse(x), option(Channels, channels, Channels::last))                              \
  OP(spatial_coords, sparse, rowwise, "Each voxel's (x, y, z), as its int32 features.",            \
     sparse_rows(x))                                                                               \
  OP(drop_finer_scales, sparse, rowwise,                                                           \
     "The same tensor without its link to finer coordinates, which it would keep alive.",          \
     sparse(x))                                                                                    \
  OP(reduce, dense, rowwise,                                                                       \
     "Reduces the axes `dims`, or all axes. Axis 0 of a sparse or variable-length operand "        \
     "stands for all rows; without it, each item's rows are still reduced.",                       \
     tensor(x), option(Reduction, op), option(const Dims&, dims, {}), option(bool, keepdim, false)) \
  ESPALIER_DETAIL_REDUCTION(OP, sum, "A `reduce` that adds. Integers give int64.",                 \
                            ESPALIER_DETAIL_REDUCTION_ARGS)                                        \
  ESPALIER_DETAIL_REDUCTION(OP, mean, "A `reduce` that averages. Integers give float32.",          \
                            ESPALIER_DETAIL_REDUCTION_ARGS)                                        \
  ESPALIER_DETAIL_REDUCTION(OP, prod, "A `reduce` that multiplies. Integers give int64.",          \
                            ESPALIER_DETAIL_REDUCTION_ARGS)                                        \
  ESPALIER_DETAIL_REDUCTION(OP, max, "A `reduce` to the largest value.",                           \
                            ESPALIER_DETAIL_REDUCTION_ARGS)                                        \
  ESPALIER_DETAIL_REDUCTION(OP, min, "A `reduce` to the smallest value.",                          \
                            ESPALIER_DETAIL_REDUCTION_ARGS)                                        \
  ESPALIER_DETAIL_REDUCTION(OP, std, "The square root of `var`.",                                  \
                            ESPALIER_DETAIL_REDUCTION_ARGS, option(int, correction, 0))
// clang-format on

namespace espalier {

ESPALIER_DETAIL_MEMBER_OPS(ESPALIER_DETAIL_OP)

ESPALIER_DETAIL_OP(
    index, like(x), rowwise,
    "Also spelled `x[which]`. It picks along axis 0 by an integer, a `Slice`, a list "
    "or a mask. An integer removes a dense tensor's axis, and leaves any other "
    "tensor with one item.",
    tensor(x), option(const detail::Subscript&, which))

ESPALIER_DETAIL_OP(replace, like(x), rowwise,
                   "The rows of `x` with other features, whose first axis is as long.",
                   varlen_rows(x), tensor(feats))

ESPALIER_DETAIL_OVERLOAD(replace, sparse,
                         "Puts the features on a new set, at the scale of `x` and with no grid. "
                         "`coords` holds integers: [rows, 4], or [rows, 3] to keep the items.",
                         sparse_rows(x), tensor(feats), evaluated(coords))

// These members call functions that are built from several ops.
ESPALIER_DETAIL_COMPOSITE(unbind, auto, [like(x)],
                          "`select` for each entry, as a vector of `Lazy`.", operand(x),
                          option(int, dim, 0));
template <Expression X>
auto to_tensor_list(const X& x);

}  // namespace espalier
