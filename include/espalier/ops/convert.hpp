// Between the kinds of tensor.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "espalier/expr/eval.hpp"
#include "espalier/expr/rule.hpp"
#include "espalier/ops/index.hpp"

namespace espalier {

ESPALIER_DETAIL_OP(from_dense, sparse, rowwise,
                   "The voxels at which `mask`, boolean [items, X, Y, Z], is true. They are "
                   "sorted, and have a grid unless it would be empty.",
                   dense(tensor), evaluated(mask), option(Channels, channels, Channels::last))

ESPALIER_DETAIL_OP(from_padded, varlen, rowwise, "The rows at which `mask` is true.", dense(tensor),
                   evaluated(mask))

ESPALIER_DETAIL_OP_TAG(to_padded, rowwise)
ESPALIER_DETAIL_LIST_OP("to_padded",
                        "Gives a pair: [items, length, channels…], padded with zeros, and the "
                        "boolean [items, length] that is true of the real rows. `length` is that "
                        "of the longest item, unless it is given as more.",
                        "dense", {{"x", "varlen"}, {"length", "std::optional<std::int64_t>", "{}"}},
                        __FILE__)

namespace detail {
namespace rules {

RulePtr to_padded(const Type& x, std::optional<std::int64_t> length, bool mask);

}  // namespace rules

/// Boolean [items, X, Y, Z]: where any channel is not zero.
TermPtr occupancy(const Arg& dense, Channels channels);

}  // namespace detail

/// The voxels at which any channel is not zero.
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

/// Each item's features, as a vector of tensors. Of a sparse tensor: a pair, with its coordinates.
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
