// Conversions between dense, padded, variable-length and sparse tensors.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "espalier/expr/eval.hpp"
#include "espalier/expr/rule.hpp"
#include "espalier/ops/index.hpp"

namespace espalier {

ESPALIER_DETAIL_OP(from_dense, sparse, rowwise,
                   "Creates a sparse tensor from the cells of a dense volume at which the boolean "
                   "`mask`, [B, X, Y, Z], is true. The volume is [B, X, Y, Z, channels…], or "
                   "[B, channels…, X, Y, Z] with channels first. The voxels are sorted, and have "
                   "the grid (X, Y, Z) unless it is empty. The mask is evaluated at once.",
                   dense(tensor), evaluated(mask), option(Channels, channels, Channels::last))

ESPALIER_DETAIL_OP(from_padded, varlen, rowwise,
                   "Creates a variable-length tensor from the rows of a padded one, "
                   "[B, length, channels…], at which the boolean `mask`, [B, length], is true. "
                   "The mask is evaluated at once.",
                   dense(tensor), evaluated(mask))

ESPALIER_DETAIL_OP_TAG(to_padded, rowwise)
ESPALIER_DETAIL_LIST_OP("to_padded",
                        "Returns a pair: the features padded with zeros to "
                        "[B, length, channels…], and a boolean mask [B, length] that is true for "
                        "the real rows. By default `length` is that of the longest item. Throws "
                        "if it is given as less than that.",
                        "dense", {{"x", "varlen"}, {"length", "std::optional<std::int64_t>", "{}"}},
                        __FILE__)

namespace detail {
namespace rules {

RulePtr to_padded(const Type& x, std::optional<std::int64_t> length, bool mask);

}  // namespace rules

/// Boolean [items, X, Y, Z]: where any channel is not zero.
TermPtr occupancy(const Arg& dense, Channels channels);

}  // namespace detail

/// Keeps the cells at which any channel is not zero. It evaluates `dense` at once.
template <Expression X>
auto from_dense(const X& dense, Channels channels = Channels::last) {
  const auto values = eval(dense);
  const Lazy<Tensor> mask(detail::occupancy(detail::lowered(values), channels));
  return from_dense(values, mask, channels);
}

template <Expression X>
std::pair<Lazy<Tensor>, Lazy<Tensor>> to_padded(const X& x,
                                                std::optional<std::int64_t> length = {}) {
  static_assert(VarLenExpression<X>, "to_padded needs items, and this expression is dense");
  return {detail::by_rule<op::to_padded, Tensor>(
              detail::rules::to_padded(detail::type_of(x), length, false), x),
          detail::by_rule<op::to_padded, Tensor>(
              detail::rules::to_padded(detail::type_of(x), length, true))};
}

template <Expression X>
auto to_tensor_list(const X& x) {
  using List = std::vector<detail::Delayed<Tensor, X>>;
  const auto by_item = [&](const auto& rows) -> List {
    return eval(split(eval(rows), x.seqlen()));
  };
  if constexpr (SparseExpression<X>) {
    return std::pair{by_item(x.feats()), by_item(x.coords())};
  } else {
    return by_item(x.feats());
  }
}

}  // namespace espalier
