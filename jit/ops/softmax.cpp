#include "espalier/ops/softmax.hpp"

#include "espalier/ops/arithmetic.hpp"
#include "espalier/ops/math.hpp"
#include "ops/fold.hpp"

namespace espalier::detail::rules {

RulePtr softmax(const Type& x, int dim, bool logarithm) {
  const std::string_view op = logarithm ? "log_softmax" : "softmax";
  check_floating(op, "the input", x);
  const Reducer reducer(op, dense_like(x, x.shape), {axis_within_rows(op, x, dim)});
  return rule(op, x, [=](Values in) {
    const i64 size = in[0]->size;
    const Value shifted =
        apply(scalar_ops::sub, size, in[0], reducer.spread(reducer.fold(in[0], Reduction::max)));
    const Value powers = apply(scalar_ops::exp, size, shifted);
    const Value total = reducer.fold(powers, Reduction::sum);
    const Value norm = reducer.spread(
        apply(logarithm ? scalar_ops::log : scalar_ops::reciprocal, total->size, total));
    return map(logarithm ? scalar_ops::sub : scalar_ops::mul, {float32, x.dtype, size, op},
               logarithm ? shifted : powers, norm);
  });
}

}  // namespace espalier::detail::rules
