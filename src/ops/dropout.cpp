#include "espalier/ops/dropout.hpp"

#include "espalier/ops/compare.hpp"
#include "ops/checks.hpp"
#include "ops/lowering.hpp"

namespace espalier::detail {

float dropout_probability(float p) {
  if (!(p >= 0 && p <= 1)) fail("dropout", "p must be from 0 to 1, but is ", p);
  return p;
}

TermPtr dropout(const Arg& x, float p, bool training, Generator& generator) {
  check_floating("dropout", "the input", x.type);
  if (dropout_probability(p) == 0 || !training) return make_term(x);
  const i64 size = x.value->size;
  // Draw in float32, because a half type has so few values that it would round the probability.
  const TermPtr draws = uniform_like(dense_type(x.type.shape, x.type.device), generator);
  const Value kept = ir::map(scalar_ops::greater_equal, {float32, boolean, size}, draws->value, p);
  const Value scaled = apply(scalar_ops::mul, size, x.value, p < 1 ? 1 / (1.0 - p) : 0.0);
  return make_term(x.type, ir::map(scalar_ops::where, {float32, x.type.dtype, size, "dropout"},
                                   kept, scaled, 0.0));
}

}  // namespace espalier::detail
