// Parts of a tensor. Items that are picked are numbered from 0 again.
#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "espalier/expr/rule.hpp"

namespace espalier {

ESPALIER_DETAIL_OP(slice, like(x), rowwise,
                   "A range of one axis: `slice(x, -1, {0, 3})` is the first three channels.",
                   tensor(x), option(int, dim), option(const Slice&, range))

ESPALIER_DETAIL_OP(select, like(x), rowwise,
                   "One entry of an axis. The axis is removed, unless it is the items.", tensor(x),
                   option(int, dim), option(std::int64_t, index))

namespace detail {

std::vector<TermPtr> unbind(const Arg& x, int dim);
std::vector<TermPtr> chunk(const Arg& x, std::int64_t pieces, int dim);
std::vector<TermPtr> split(const Arg& x, const Dims& sizes, int dim);

template <class X>
std::vector<Lazy<KindOf<X>>> pieces_of(const std::vector<TermPtr>& terms) {
  return std::vector<Lazy<KindOf<X>>>(terms.begin(), terms.end());
}

}  // namespace detail

// Its entry is in expr/members.hpp.
auto unbind(const Expression auto& x, int dim) {
  return detail::pieces_of<decltype(x)>(detail::unbind(detail::lowered(x), dim));
}

template <SparseExpression X>
auto sparse_unbind(const X& x, int dim) {
  return espalier::unbind(x, dim);
}

template <VarLenExpression X>
auto varlen_unbind(const X& x, int dim) {
  return espalier::unbind(x, dim);
}

ESPALIER_DETAIL_COMPOSITE(split, auto, [like(x)],
                          "Consecutive pieces with these sizes, which add up to the axis.",
                          operand(x), option(const std::vector<std::int64_t>&, sizes),
                          option(int, dim, 0)) {
  return detail::pieces_of<decltype(x)>(detail::split(detail::lowered(x), sizes, dim));
}

ESPALIER_DETAIL_COMPOSITE(chunk, auto, [like(x)],
                          "Pieces of the size of the axis over `pieces`, rounded up. The last ones "
                          "may be short or empty.",
                          operand(x), option(std::int64_t, pieces), option(int, dim, 0)) {
  return detail::pieces_of<decltype(x)>(detail::chunk(detail::lowered(x), pieces, dim));
}

/// Likewise as an array: `auto [scale, shift] = chunk<2>(x, -1)`.
template <std::size_t Pieces, Expression X>
auto chunk(const X& x, int dim = 0) {
  const auto pieces = espalier::chunk(x, Pieces, dim);
  std::array<Lazy<detail::KindOf<X>>, Pieces> result;
  for (std::size_t i = 0; i < Pieces; ++i) result[i] = pieces[i];
  return result;
}

}  // namespace espalier
