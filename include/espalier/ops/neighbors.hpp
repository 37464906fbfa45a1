// Neighbour searches and sampling among points.
//
// Points are floating-point [N, 3]. A dense tensor is one cloud. A sparse or variable-length tensor
// is a batch, in which each item is searched separately. Indices are int64 row numbers in the whole
// tensor, so `index_select` accepts them. Where an item has too few points, the index is -1. In a
// tie the lower row wins, and points that are not finite are never found.
#pragma once

#include <cstdint>
#include <limits>

#include "espalier/expr/rule.hpp"

namespace espalier {

/// The result of `knn` and `ball_query`. Both parts are [queries, k], nearest first, and have the
/// kind and the rows of the queries.
template <class Kind>
struct Neighbors {
  /// int64: the row of each neighbour in the points, or -1 if there is none.
  Lazy<Kind> indices;
  /// float32, and infinite where the index is -1. Gradients flow to the queries and the points.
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
                          "Finds the `k` nearest `points` to each of the `queries`, within the "
                          "query's item. Returns their indices and squared distances, each "
                          "[queries, k]. Throws unless `k` is positive and both operands have the "
                          "same number of items.",
                          operand(queries), operand(points), option(std::int64_t, k)) {
  return detail::as_neighbors<decltype(queries)>(
      detail::nearest("knn", detail::lowered(queries), detail::lowered(points), k,
                      std::numeric_limits<float>::infinity()));
}

ESPALIER_DETAIL_COMPOSITE(ball_query, auto, Neighbors,
                          "Like `knn`, but finds only points that are less than `radius` away. It "
                          "returns the nearest `k` of those, whereas PointNet++ returns the first "
                          "`k` that it meets. Throws if `radius` is negative.",
                          operand(queries), operand(points), option(std::int64_t, k),
                          option(float, radius)) {
  return detail::as_neighbors<decltype(queries)>(
      detail::nearest("ball_query", detail::lowered(queries), detail::lowered(points), k, radius));
}

ESPALIER_DETAIL_OP(farthest_point_sample, dense, rowwise,
                   "Chooses `count` well-spread points of each item, and returns their indices as "
                   "[B, count], or [count] for a dense cloud. It starts with the item's first "
                   "point, and then repeatedly takes the point that is farthest from all those "
                   "chosen.",
                   tensor(points), option(std::int64_t, count))

}  // namespace espalier
