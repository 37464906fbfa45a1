// Sorting, scanning, searching and counting.
//
// Sorts are stable, and treat NaN as larger than every number. Indices are int64. For a sparse or
// variable-length tensor, `dim` must be an axis within the rows; the `item_` ops work along each
// item's rows instead. `unique`, `bincount` and `nonzero` evaluate their operand at once, because
// its values decide the result's shape.
#pragma once

#include <cstdint>

#include "espalier/expr/rule.hpp"

namespace espalier {

/// The result of `sort`, `topk` and `item_sort`.
template <class Kind>
struct Sorted {
  /// The values in sorted order.
  Lazy<Kind> values;
  /// int64: the original index of each value, along the axis or within its item.
  Lazy<Kind> indices;
};

/// The result of `unique`.
struct Unique {
  /// The distinct values, in ascending order.
  Tensor values;
  /// int64, with the input's shape: the index of each element in `values`.
  Tensor inverse;
  /// int64: how often each value occurs.
  Tensor counts;
};

namespace detail {

/// Sorts along `dim`, or along each item's rows without one, and keeps `k` if that is given.
std::array<TermPtr, 2> sort(std::string_view op, const Arg& x, std::optional<int> dim,
                            bool descending, std::optional<std::int64_t> k = {});

template <class X>
Sorted<KindOf<X>> as_sorted(const std::array<TermPtr, 2>& terms) {
  return {Lazy<KindOf<X>>(terms[0]), Lazy<KindOf<X>>(terms[1])};
}

}  // namespace detail

ESPALIER_DETAIL_COMPOSITE(sort, auto, Sorted,
                          "Sorts `x` along axis `dim`, and returns the sorted values and their "
                          "original indices. The sort is stable.",
                          operand(x), option(int, dim, -1), option(bool, descending, false)) {
  return detail::as_sorted<decltype(x)>(detail::sort("sort", detail::lowered(x), dim, descending));
}

ESPALIER_DETAIL_COMPOSITE(argsort, auto, like(x),
                          "Returns the int64 indices that sort `x` along axis `dim`.", operand(x),
                          option(int, dim, -1), option(bool, descending, false)) {
  return detail::as_sorted<decltype(x)>(
             detail::sort("argsort", detail::lowered(x), dim, descending))
      .indices;
}

ESPALIER_DETAIL_COMPOSITE(topk, auto, Sorted,
                          "Returns the `k` largest values along axis `dim` in sorted order, and "
                          "their indices. If `largest` is false it returns the smallest. Throws "
                          "unless `k` is from 0 to the size of the axis.",
                          operand(x), option(std::int64_t, k), option(int, dim, -1),
                          option(bool, largest, true)) {
  return detail::as_sorted<decltype(x)>(detail::sort("topk", detail::lowered(x), dim, largest, k));
}

ESPALIER_DETAIL_COMPOSITE(item_sort, auto, Sorted,
                          "Sorts each channel separately along each item's rows, and returns the "
                          "values and their indices. The indices count from the item's first row.",
                          operand(x, varlen), option(bool, descending, false)) {
  static_assert(VarLenExpression<decltype(x)>,
                "item_sort needs a sparse or variable-length tensor");
  return detail::as_sorted<decltype(x)>(
      detail::sort("item_sort", detail::lowered(x), {}, descending));
}

ESPALIER_DETAIL_COMPOSITE(item_argsort, auto, like(x),
                          "Returns the int64 indices that sort each channel along each item's "
                          "rows. They count from the item's first row.",
                          operand(x, varlen), option(bool, descending, false)) {
  return item_sort(x, descending).indices;
}

ESPALIER_DETAIL_OP(cumsum, like(x), rowwise,
                   "Computes the cumulative sum along axis `dim`. Integers give int64.", tensor(x),
                   option(int, dim))

ESPALIER_DETAIL_OP(item_cumsum, like(x), rowwise,
                   "Computes each channel's cumulative sum along the rows, starting again at each "
                   "item.",
                   varlen(x))

ESPALIER_DETAIL_OP(searchsorted, like(values), rowwise,
                   "Returns the int64 index at which each of `values` would be inserted into the "
                   "last axis of `sorted` to keep it ascending. The index comes before any equal "
                   "elements, or after them if `right` is true. Throws unless `sorted` is a "
                   "vector, or matches `values` on all axes but the last.",
                   dense(sorted), tensor(values), option(bool, right, false))

ESPALIER_DETAIL_OP(gather, like(index), rowwise,
                   "Picks elements along axis `dim`, like `torch.gather`: for a matrix and axis "
                   "1, result[i][j] is x[i][index[i][j]]. `index` is int32 or int64, is evaluated "
                   "at once, and gives the result its shape. Throws if an index is out of range, "
                   "or if `index` has another rank than `x` or is longer on another axis.",
                   tensor(x), option(int, dim), evaluated(index))

ESPALIER_DETAIL_OP(one_hot, like(labels), rowwise,
                   "Returns int64 […, num_classes], which is 1 at each of the integer `labels` "
                   "and 0 elsewhere. By default `num_classes` is the largest label plus one. The "
                   "labels are evaluated at once. Throws if one is negative, or not less than "
                   "`num_classes`.",
                   evaluated(labels), option(std::int64_t, num_classes, -1))

ESPALIER_DETAIL_COMPOSITE(unique, Unique, Unique,
                          "Returns the distinct elements of a dense tensor in ascending order, "
                          "the index of each input element among them, and their counts. Each NaN "
                          "counts as distinct.",
                          option(const Tensor&, x));

ESPALIER_DETAIL_COMPOSITE(bincount, Lazy<Tensor>, dense,
                          "Counts how often each integer from 0 up occurs in the vector `x`. The "
                          "result is int64, with at least `minlength` entries. With `weights` of "
                          "the same shape as `x`, it adds up those instead of counting. Throws if "
                          "a value is negative.",
                          option(const Tensor&, x), option(const detail::Optional&, weights, {}),
                          option(std::int64_t, minlength, 0));

ESPALIER_DETAIL_COMPOSITE(nonzero, Tensor, dense,
                          "Returns the indices of the nonzero elements of a dense tensor, in "
                          "row-major order, as int64 [count, axes].",
                          option(const Lazy<Tensor>&, x));

}  // namespace espalier
