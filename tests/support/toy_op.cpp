// The toy op's rule. It lowers to existing nodes, so it needs no derivative of its own.
#include "support/toy_op.hpp"

#include "espalier/ops/arithmetic.hpp"
#include "ops/fold.hpp"

namespace espalier::detail {

RulePtr rules::share(const Type& x, int dim, float eps) {
  constexpr std::string_view kOp = "share";
  check_floating(kOp, "the input", x);
  const Reducer reducer(kOp, dense_like(x, x.shape), {axis_within_rows(kOp, x, dim)});
  return rule(kOp, x, [=](Values in) {
    const Value sums = reducer.fold(in[0], Reduction::sum);
    const Value totals = apply(scalar_ops::add, sums->size, sums, eps);
    return ir::map(scalar_ops::div, {float32, x.dtype, in[0]->size, kOp}, in[0],
                   reducer.spread(totals));
  });
}

}  // namespace espalier::detail
