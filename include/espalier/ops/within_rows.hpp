// Reductions within each row. They keep a tensor's kind and its voxels, whereas `sum(x, -1)` of a
// sparse tensor also adds up each item's rows. `dims` must be axes within the rows, and defaults to
// the last.
#pragma once

#include "espalier/expr/rule.hpp"

namespace espalier {

ESPALIER_DETAIL_OP(row_reduce, like(x), rowwise,
                   "Reduces the axes `dims` of each row by `op`. With `keepdim`, they stay with "
                   "size 1. For example, features [N, C] become [N] on the same voxels.",
                   tensor(x), option(Reduction, op), option(const Dims&, dims, -1),
                   option(bool, keepdim, false))

#define ESPALIER_DETAIL_ROW_REDUCTION(name, doc)                                            \
  ESPALIER_DETAIL_OP(name, like(x), rowwise, doc, tensor(x), option(const Dims&, dims, -1), \
                     option(bool, keepdim, false))

ESPALIER_DETAIL_ROW_REDUCTION(row_sum, "Adds up the axes `dims` of each row. Integers give int64.")
ESPALIER_DETAIL_ROW_REDUCTION(row_mean,
                              "Averages the axes `dims` of each row. Integers give float32.")
ESPALIER_DETAIL_ROW_REDUCTION(row_prod,
                              "Multiplies along the axes `dims` of each row. Integers give int64.")
ESPALIER_DETAIL_ROW_REDUCTION(row_max,
                              "Returns the largest value along the axes `dims` of each row.")
ESPALIER_DETAIL_ROW_REDUCTION(row_min,
                              "Returns the smallest value along the axes `dims` of each row.")

ESPALIER_DETAIL_OP(row_var, like(x), rowwise,
                   "Computes the variance along the axes `dims` of each row. It divides by the "
                   "count minus `correction`.",
                   tensor(x), option(const Dims&, dims, -1), option(bool, keepdim, false),
                   option(int, correction, 0))

ESPALIER_DETAIL_OP(row_std, like(x), rowwise,
                   "Computes the standard deviation along the axes `dims` of each row, which is "
                   "the square root of `row_var`.",
                   tensor(x), option(const Dims&, dims, -1), option(bool, keepdim, false),
                   option(int, correction, 0))

ESPALIER_DETAIL_OP(vector_norm, like(x), rowwise,
                   "Computes the `p`-norm over the axes `dims` of each row. `p` may be infinite. "
                   "Where the norm is 0, so is its gradient. Throws unless `x` is floating-point "
                   "and `p` is positive.",
                   tensor(x), option(double, p, 2), option(const Dims&, dims, -1),
                   option(bool, keepdim, false))

ESPALIER_DETAIL_OP(normalize, like(x), rowwise,
                   "Divides `x` by its `p`-norm along axis `dim`, or by `eps` if that is larger. "
                   "As in PyTorch, `dim` defaults to 1. Throws unless `x` is floating-point, `p` "
                   "is positive and `eps` is not negative.",
                   tensor(x), option(double, p, 2), option(int, dim, 1), option(float, eps, 1e-12f))

}  // namespace espalier
