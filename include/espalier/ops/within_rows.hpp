// Reductions within each row, which keep a tensor's kind and its voxels. `sum(x, -1)` of a sparse
// tensor also adds up each item's rows; `row_sum(x)` does not.
#pragma once

#include "espalier/expr/rule.hpp"

namespace espalier {

ESPALIER_DETAIL_OP(row_reduce, like(x), rowwise, "Reduces the axes `dims` of each row.", tensor(x),
                   option(Reduction, op), option(const Dims&, dims, -1),
                   option(bool, keepdim, false))

#define ESPALIER_DETAIL_ROW_REDUCTION(name, doc)                                            \
  ESPALIER_DETAIL_OP(name, like(x), rowwise, doc, tensor(x), option(const Dims&, dims, -1), \
                     option(bool, keepdim, false))

ESPALIER_DETAIL_ROW_REDUCTION(row_sum, "A `row_reduce` that adds. Integers give int64.")
ESPALIER_DETAIL_ROW_REDUCTION(row_mean, "A `row_reduce` that averages. Integers give float32.")
ESPALIER_DETAIL_ROW_REDUCTION(row_prod, "A `row_reduce` that multiplies. Integers give int64.")
ESPALIER_DETAIL_ROW_REDUCTION(row_max, "A `row_reduce` to the largest value.")
ESPALIER_DETAIL_ROW_REDUCTION(row_min, "A `row_reduce` to the smallest value.")

ESPALIER_DETAIL_OP(row_var, like(x), rowwise, "`var` within each row.", tensor(x),
                   option(const Dims&, dims, -1), option(bool, keepdim, false),
                   option(int, correction, 0))

ESPALIER_DETAIL_OP(row_std, like(x), rowwise, "`std` within each row.", tensor(x),
                   option(const Dims&, dims, -1), option(bool, keepdim, false),
                   option(int, correction, 0))

ESPALIER_DETAIL_OP(vector_norm, like(x), rowwise,
                   "The `p`-norm of the axes `dims` of each row. `p` is positive, and may be "
                   "infinite. A norm of 0 has the gradient 0.",
                   tensor(x), option(double, p, 2), option(const Dims&, dims, -1),
                   option(bool, keepdim, false))

ESPALIER_DETAIL_OP(normalize, like(x), rowwise,
                   "Divides by the `p`-norm along one axis, or by `eps` if that is larger.",
                   tensor(x), option(double, p, 2), option(int, dim, 1), option(float, eps, 1e-12f))

}  // namespace espalier
