// Reductions. All but `argmax` and `argmin` give dense tensors.
//
// No `dims` means every axis. Of a sparse or variable-length operand, axis 0 stands for all rows;
// without it, each item's rows are still reduced, and the result has an entry for each item. To
// reduce within each row, pass `x.feats()`.
#pragma once

#include "espalier/expr/rule.hpp"
#include "espalier/ops/compare.hpp"

namespace espalier {

// `reduce`, `sum`, `mean`, `prod`, `max`, `min` and `std` are in expr/members.hpp.

ESPALIER_DETAIL_OP(var, dense, rowwise,
                   "The squares about the mean, over their number less `correction`. A large "
                   "mean costs no precision.",
                   tensor(x), option(const Dims&, dims, {}), option(bool, keepdim, false),
                   option(int, correction, 0))

ESPALIER_DETAIL_OP(global_pool, dense, rowwise, "Reduces each item's rows, to [items, channels…].",
                   varlen(x), option(Reduction, op, Reduction::mean))

ESPALIER_DETAIL_OP(argmax, like(x), rowwise,
                   "The int64 place of the first largest value, or NaN, along an axis. Each "
                   "row keeps its own.",
                   tensor(x), option(int, dim, -1), option(bool, keepdim, false))

ESPALIER_DETAIL_OP(argmin, like(x), rowwise,
                   "The int64 place of the first smallest value, or NaN, along an axis. Each "
                   "row keeps its own.",
                   tensor(x), option(int, dim, -1), option(bool, keepdim, false))

ESPALIER_DETAIL_OP(item_argmax, dense, rowwise,
                   "The place of the first largest value among each item's rows, as [items, "
                   "channels…]. An empty item gives 0.",
                   varlen(x))

ESPALIER_DETAIL_OP(item_argmin, dense, rowwise,
                   "The place of the first smallest value among each item's rows, as [items, "
                   "channels…]. An empty item gives 0.",
                   varlen(x))

ESPALIER_DETAIL_COMPOSITE(any, auto, dense, "Whether some element is not 0.", maskable(x),
                          option(const Dims&, dims, {}), option(bool, keepdim, false)) {
  return max(std::forward<decltype(x)>(x) != 0, dims, keepdim);
}

ESPALIER_DETAIL_COMPOSITE(all, auto, dense, "Whether no element is 0, as is true of none.",
                          maskable(x), option(const Dims&, dims, {}),
                          option(bool, keepdim, false)) {
  return !max(std::forward<decltype(x)>(x) == 0, dims, keepdim);
}

}  // namespace espalier
