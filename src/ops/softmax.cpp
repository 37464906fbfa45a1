#include "espalier/ops/softmax.hpp"

#include "espalier/ops/arithmetic.hpp"
#include "espalier/ops/math.hpp"
#include "ops/fold.hpp"
#include "ops/softmax.hpp"

namespace espalier::detail {

Value lower_softmax(std::string_view op, const Value& x, DType dtype, const Slices& slices,
                    bool logarithm) {
  const i64 size = x->size;
  // The result does not depend on the shift, so no gradient needs to flow through it.
  const Value shift = ir::untracked(slices.fold(x, Reduction::max));
  const Value shifted = apply(scalar_ops::sub, size, x, slices.spread(shift));
  const Value powers = apply(scalar_ops::exp, size, shifted);
  const Value total = slices.fold(powers, Reduction::sum);
  const Value norm = slices.spread(
      apply(logarithm ? scalar_ops::log : scalar_ops::reciprocal, total->size, total));
  return ir::map(logarithm ? scalar_ops::sub : scalar_ops::mul, {float32, dtype, size, op},
                 logarithm ? shifted : powers, norm);
}

namespace rules {
namespace {

RulePtr softmax_over(std::string_view op, const Type& x, const Reducer& reducer, bool logarithm) {
  check_floating(op, "the input", x);
  return rule(op, x, [=](Values in) {
    const Slices slices{[&](const Value& terms, Reduction how) { return reducer.fold(terms, how); },
                        [&](const Value& totals) { return reducer.spread(totals); }};
    return lower_softmax(op, in[0], x.dtype, slices, logarithm);
  });
}

RulePtr softmax_of_axis(const Type& x, int dim, bool logarithm) {
  const std::string_view op = logarithm ? "log_softmax" : "softmax";
  const Reducer reducer(op, dense_like(x, x.shape), {axis_within_rows(op, x, dim)});
  return softmax_over(op, x, reducer, logarithm);
}

RulePtr softmax_of_items(const Type& x, bool logarithm) {
  const std::string_view op = logarithm ? "item_log_softmax" : "item_softmax";
  return softmax_over(op, x, Reducer(op, x, {}), logarithm);
}

}  // namespace

RulePtr softmax(const Type& x, int dim) { return softmax_of_axis(x, dim, false); }

RulePtr item_softmax(const Type& x) { return softmax_of_items(x, false); }

RulePtr log_softmax(const Type& x, int dim) { return softmax_of_axis(x, dim, true); }

RulePtr item_log_softmax(const Type& x) { return softmax_of_items(x, true); }

}  // namespace rules
}  // namespace espalier::detail
