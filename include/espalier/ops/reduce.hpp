// Variance, pooling over items, and the indices of extremes.
#pragma once

#include "espalier/expr/rule.hpp"
#include "espalier/ops/compare.hpp"

namespace espalier {

// `reduce`, `sum`, `mean`, `prod`, `max`, `min` and `std` are in expr/members.hpp.

ESPALIER_DETAIL_OP(var, dense, rowwise,
                   "Computes the variance along `dims`, as `reduce` describes. It divides the sum "
                   "of squared deviations by their count minus `correction`. The default, 0, "
                   "gives the biased variance, unlike PyTorch's default. A large mean costs no "
                   "precision.",
                   tensor(x), option(const Dims&, dims, {}), option(bool, keepdim, false),
                   option(int, correction, 0))

ESPALIER_DETAIL_OP(global_pool, dense, rowwise,
                   "Reduces each item's rows by `op`, and returns a dense tensor [B, channels…]. "
                   "An item with no rows gives 0, or 1 for a product.",
                   varlen(x), option(Reduction, op, Reduction::mean))

ESPALIER_DETAIL_OP(argmax, like(x), rowwise,
                   "Returns the int64 index of the first largest value along axis `dim`. NaN "
                   "counts as the largest. Unlike in PyTorch, `dim` defaults to the last axis and "
                   "nothing is flattened. A sparse or variable-length tensor keeps its rows, and "
                   "`dim` must be an axis within them. Throws if the axis is empty.",
                   tensor(x), option(int, dim, -1), option(bool, keepdim, false))

ESPALIER_DETAIL_OP(argmin, like(x), rowwise,
                   "Like `argmax`, for the first smallest value. NaN counts as the smallest.",
                   tensor(x), option(int, dim, -1), option(bool, keepdim, false))

ESPALIER_DETAIL_OP(item_argmax, dense, rowwise,
                   "For each item and channel, returns the row that has the first largest value, "
                   "as int64 [B, channels…]. Rows count from the item's first. An item with no "
                   "rows gives the index 0.",
                   varlen(x))

ESPALIER_DETAIL_OP(item_argmin, dense, rowwise, "Like `item_argmax`, for the first smallest value.",
                   varlen(x))

ESPALIER_DETAIL_COMPOSITE(any, auto, dense,
                          "Returns whether any element along `dims` is nonzero, as a boolean "
                          "tensor. The axes are as for `reduce`.",
                          maskable(x), option(const Dims&, dims, {}),
                          option(bool, keepdim, false)) {
  return max(std::forward<decltype(x)>(x) != 0, dims, keepdim);
}

ESPALIER_DETAIL_COMPOSITE(all, auto, dense,
                          "Returns whether every element along `dims` is nonzero, as a boolean "
                          "tensor. The axes are as for `reduce`. An empty slice gives true.",
                          maskable(x), option(const Dims&, dims, {}),
                          option(bool, keepdim, false)) {
  return !max(std::forward<decltype(x)>(x) == 0, dims, keepdim);
}

}  // namespace espalier
