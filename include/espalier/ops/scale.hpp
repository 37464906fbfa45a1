// Between spatial scales.
//
// A voxel's parent is at floor(coordinate / factor), and it is child dx + fx · (dy + fy · dz).
// Coarse voxels are sorted. Without a mask, going up returns to the rows that the voxels came from.
// A mask, boolean [rows, children], chooses new ones: in their parents' order, then by their
// number.
#pragma once

#include "espalier/expr/rule.hpp"

namespace espalier {
namespace detail::rules {

RulePtr downsample(const Type& x, Int3 factor, Reduction op);
RulePtr spatial2channel(const Type& x, Int3 factor);
RulePtr upsample(const Type& x, Int3 factor, const Evaluated* mask);
RulePtr channel2spatial(const Type& x, Int3 factor, const Evaluated* mask);
RulePtr subdivision(const Type& x);
RulePtr drop_finer_scales(const Type& x);

}  // namespace detail::rules

/// Reduces the children that are present.
template <Expression X>
auto downsample(X&& x, Int3 factor = 2, Reduction op = Reduction::mean) {
  return detail::by_rule<SparseTensor>(
      detail::rules::downsample(detail::sparse_type_of(x), factor, op), std::forward<X>(x));
}

/// Copies each voxel to its children.
template <Expression X>
auto upsample(X&& x, Int3 factor = 2) {
  return detail::by_rule<SparseTensor>(
      detail::rules::upsample(detail::sparse_type_of(x), factor, nullptr), std::forward<X>(x));
}

template <Expression X>
auto upsample(X&& x, Int3 factor, const detail::Evaluated& mask) {
  return detail::by_rule<SparseTensor>(
      detail::rules::upsample(detail::sparse_type_of(x), factor, &mask), std::forward<X>(x));
}

/// Child k fills the channels from k · C; absent children leave zeros.
template <Expression X>
auto spatial2channel(X&& x, Int3 factor = 2) {
  return detail::by_rule<SparseTensor>(
      detail::rules::spatial2channel(detail::sparse_type_of(x), factor), std::forward<X>(x));
}

template <Expression X>
auto channel2spatial(X&& x, Int3 factor = 2) {
  return detail::by_rule<SparseTensor>(
      detail::rules::channel2spatial(detail::sparse_type_of(x), factor, nullptr),
      std::forward<X>(x));
}

template <Expression X>
auto channel2spatial(X&& x, Int3 factor, const detail::Evaluated& mask) {
  return detail::by_rule<SparseTensor>(
      detail::rules::channel2spatial(detail::sparse_type_of(x), factor, &mask), std::forward<X>(x));
}

/// The mask of the children that the voxels of `x` came from. Its features are not read.
template <Expression X>
auto subdivision(const X& x) {
  return detail::by_rule<SparseTensor>(detail::rules::subdivision(detail::sparse_type_of(x)));
}

/// The same tensor with no way back up, so that keeping it does not keep the finer sets alive.
template <Expression X>
auto drop_finer_scales(X&& x) {
  return detail::by_rule<SparseTensor>(detail::rules::drop_finer_scales(detail::sparse_type_of(x)),
                                       std::forward<X>(x));
}

}  // namespace espalier
