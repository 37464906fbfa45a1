// Searches among each item's points.
//
// Points are floating-point [rows, 3]: dense for one cloud, and sparse or variable-length for a
// batch. Indices are int64 rows of the whole tensor, so `index_select` takes them, and are -1 where
// an item has too few points. A tie goes to the lower row. Points that are not finite are never
// found.
#pragma once

#include <cstdint>
#include <limits>

#include "espalier/expr/rule.hpp"

namespace espalier {

/// [queries, k], with the kind and the rows of the queries, nearest first.
template <class Kind>
struct Neighbors {
  Lazy<Kind> indices;
  /// float32, and infinite where the index is -1. It has gradients by the queries and by the
  /// points.
  Lazy<Kind> squared_distances;
};

namespace detail {

std::array<TermPtr, 2> nearest(std::string_view op, const Arg& queries, const Arg& points,
                               std::int64_t k, float radius);

template <class X>
Neighbors<KindOf<X>> as_neighbors(const std::array<TermPtr, 2>& terms) {
  return {Lazy<KindOf<X>>(terms[0]), Lazy<KindOf<X>>(terms[1])};
}

}  // namespace detail

ESPALIER_DETAIL_COMPOSITE(knn, auto, Neighbors,
                          "The `k` nearest of the points in each query's item.", operand(queries),
                          operand(points), option(std::int64_t, k)) {
  return detail::as_neighbors<decltype(queries)>(
      detail::nearest("knn", detail::lowered(queries), detail::lowered(points), k,
                      std::numeric_limits<float>::infinity()));
}

ESPALIER_DETAIL_COMPOSITE(ball_query, auto, Neighbors,
                          "The `k` nearest of those that are less than `radius` away.",
                          operand(queries), operand(points), option(std::int64_t, k),
                          option(float, radius)) {
  return detail::as_neighbors<decltype(queries)>(
      detail::nearest("ball_query", detail::lowered(queries), detail::lowered(points), k, radius));
}

ESPALIER_DETAIL_OP(farthest_point_sample, dense, rowwise,
                   "[items, `count`], or [`count`] for a dense cloud: each item's first point, and "
                   "then in turn the one that is farthest from all those before it.",
                   tensor(points), option(std::int64_t, count))

}  // namespace espalier
