// Sorting, scanning, searching and counting.
//
// Sorts are stable, and put NaN after every number. `dim` is an axis within a sparse or
// variable-length tensor's rows; the `item_` ops work along each item's rows instead.
#pragma once

#include <cstdint>

#include "espalier/expr/rule.hpp"

namespace espalier {

template <class Kind>
struct Sorted {
  Lazy<Kind> values;
  /// int64: where each value was, along the axis or within its item.
  Lazy<Kind> indices;
};

struct Unique {
  /// The distinct values, in ascending order.
  Tensor values;
  /// int64, of the input's shape: each element's place in `values`.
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
                          "The values in order along an axis, and their indices.", operand(x),
                          option(int, dim, -1), option(bool, descending, false)) {
  return detail::as_sorted<decltype(x)>(detail::sort("sort", detail::lowered(x), dim, descending));
}

ESPALIER_DETAIL_COMPOSITE(argsort, auto, like(x), "The indices of `sort`.", operand(x),
                          option(int, dim, -1), option(bool, descending, false)) {
  return detail::as_sorted<decltype(x)>(
             detail::sort("argsort", detail::lowered(x), dim, descending))
      .indices;
}

ESPALIER_DETAIL_COMPOSITE(
    topk, auto, Sorted,
    "The `k` largest values along an axis, or the smallest, in order, and their indices.",
    operand(x), option(std::int64_t, k), option(int, dim, -1), option(bool, largest, true)) {
  return detail::as_sorted<decltype(x)>(detail::sort("topk", detail::lowered(x), dim, largest, k));
}

ESPALIER_DETAIL_COMPOSITE(
    item_sort, auto, Sorted,
    "Sorts each channel along each item's rows. The indices count from the item's first row.",
    operand(x, varlen), option(bool, descending, false)) {
  static_assert(VarLenExpression<decltype(x)>,
                "item_sort needs a sparse or variable-length tensor");
  return detail::as_sorted<decltype(x)>(
      detail::sort("item_sort", detail::lowered(x), {}, descending));
}

ESPALIER_DETAIL_COMPOSITE(item_argsort, auto, like(x), "The indices of `item_sort`.",
                          operand(x, varlen), option(bool, descending, false)) {
  return item_sort(x, descending).indices;
}

ESPALIER_DETAIL_OP(cumsum, like(x), rowwise, "The running sum along an axis. Integers give int64.",
                   tensor(x), option(int, dim))

ESPALIER_DETAIL_OP(item_cumsum, like(x), rowwise, "The running sum along each item's rows.",
                   varlen(x))

ESPALIER_DETAIL_OP(searchsorted, like(values), rowwise,
                   "The int64 place at which each value would be inserted into the last axis of "
                   "`sorted`: before any equal ones, or with `right` after them. "
                   "`sorted` has one axis, or the other axes of `values`.",
                   dense(sorted), tensor(values), option(bool, right, false))

ESPALIER_DETAIL_OP(gather, like(index), rowwise,
                   "The elements of `x` whose place along `dim` is given by `index`, and along the "
                   "other axes is that of the index itself.",
                   tensor(x), option(int, dim), evaluated(index))

ESPALIER_DETAIL_OP(one_hot, like(labels), rowwise,
                   "int64, with a further axis that is 1 at each label. Without `num_classes`, "
                   "that is one more than the largest.",
                   evaluated(labels), option(std::int64_t, num_classes, -1))

ESPALIER_DETAIL_COMPOSITE(
    unique, Unique, Unique,
    "The distinct elements, with the map back and their counts. Each NaN is distinct.",
    option(const Tensor&, x));

ESPALIER_DETAIL_COMPOSITE(bincount, Lazy<Tensor>, dense,
                          "How often each number from 0 up occurs in a vector of integers, as "
                          "int64; or the sum of the `weights` of its occurrences.",
                          option(const Tensor&, x), option(const detail::Optional&, weights, {}),
                          option(std::int64_t, minlength, 0));

ESPALIER_DETAIL_COMPOSITE(
    nonzero, Tensor, dense,
    "int64 [count, axes]: the indices of the elements that are not 0, in order.",
    option(const Lazy<Tensor>&, x));

}  // namespace espalier
