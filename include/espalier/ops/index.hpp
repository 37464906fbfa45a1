// Taking parts of a tensor. Indices follow Python's rules, so negative ones count from the end.
// Items that are selected along axis 0 are numbered from 0 again.
#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "espalier/expr/rule.hpp"

namespace espalier {

ESPALIER_DETAIL_OP(slice, like(x), rowwise,
                   "Returns a range of axis `dim`. For example, `slice(x, -1, {0, 3})` is the "
                   "first three channels. Throws if the step is 0.",
                   tensor(x), option(int, dim), option(const Slice&, range))

ESPALIER_DETAIL_OP(select, like(x), rowwise,
                   "Returns entry `index` of axis `dim`, and removes that axis. Selecting an item "
                   "of a sparse or variable-length tensor gives a batch of one item instead. "
                   "Throws if `index` is out of range.",
                   tensor(x), option(int, dim), option(std::int64_t, index))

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

/// `unbind` under TRELLIS.2's name, for a sparse tensor.
template <SparseExpression X>
auto sparse_unbind(const X& x, int dim) {
  return espalier::unbind(x, dim);
}

/// `unbind` under TRELLIS.2's name, for a variable-length tensor.
template <VarLenExpression X>
auto varlen_unbind(const X& x, int dim) {
  return espalier::unbind(x, dim);
}

ESPALIER_DETAIL_COMPOSITE(split, auto, [like(x)],
                          "Splits axis `dim` into consecutive pieces of the given `sizes`, and "
                          "returns a list of lazy tensors. Throws unless the sizes add up to the "
                          "size of the axis.",
                          operand(x), option(const std::vector<std::int64_t>&, sizes),
                          option(int, dim, 0)) {
  return detail::pieces_of<decltype(x)>(detail::split(detail::lowered(x), sizes, dim));
}

ESPALIER_DETAIL_COMPOSITE(chunk, auto, [like(x)],
                          "Splits axis `dim` into exactly `pieces` lazy tensors. Each has ⌈size / "
                          "pieces⌉ entries, except that the last ones may be shorter or empty. "
                          "Throws unless `pieces` is positive.",
                          operand(x), option(std::int64_t, pieces), option(int, dim, 0)) {
  return detail::pieces_of<decltype(x)>(detail::chunk(detail::lowered(x), pieces, dim));
}

/// Returns a `std::array`, for structured bindings: `auto [scale, shift] = chunk<2>(x, -1)`.
template <std::size_t Pieces, Expression X>
auto chunk(const X& x, int dim = 0) {
  const auto pieces = espalier::chunk(x, Pieces, dim);
  std::array<Lazy<detail::KindOf<X>>, Pieces> result;
  for (std::size_t i = 0; i < Pieces; ++i) result[i] = pieces[i];
  return result;
}

}  // namespace espalier
