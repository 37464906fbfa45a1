#include "espalier/ops/dropout.hpp"

#include "espalier/ops/compare.hpp"
#include "ops/broadcast.hpp"
#include "ops/checks.hpp"
#include "ops/lowering.hpp"

namespace espalier::detail {

float dropout_probability(float p) {
  if (!(p >= 0 && p <= 1)) fail("dropout", "p must be from 0 to 1, but is ", p);
  return p;
}

namespace {

/// Draws once for each element of `draws`, which broadcasts to `x`.
TermPtr dropped(std::string_view op, const Arg& x, const Type& draws, float p,
                Generator& generator) {
  const i64 size = x.value->size;
  // Draw in float32, because a half type has so few values that it would round the probability.
  Arg kept(draws,
           ir::map(scalar_ops::greater_equal, {float32, boolean, draws.shape.numel()},
                   uniform_like(dense_type(draws.shape, draws.device), generator)->value, p));
  if (&draws != &x.type) broadcast(kept, x.type);
  const Value scaled = apply(scalar_ops::mul, size, x.value, p < 1 ? 1 / (1.0 - p) : 0.0);
  return make_term(x.type, ir::map(scalar_ops::where, {float32, x.type.dtype, size, op}, kept.value,
                                   scaled, 0.0));
}

}  // namespace

TermPtr dropout(const Arg& x, float p, bool training, Generator& generator) {
  check_floating("dropout", "the input", x.type);
  if (dropout_probability(p) == 0 || !training) return make_term(x);
  return dropped("dropout", x, x.type, p, generator);
}

TermPtr drop_path(const Arg& x, float p, bool training, Generator& generator) {
  check_floating("drop_path", "the input", x.type);
  entry_width("drop_path", x.type);
  if (dropout_probability(p) == 0 || !training) return make_term(x);
  std::vector<i64> sizes(x.type.shape.rank(), 1);
  sizes[0] = x.type.coord_set != nullptr ? x.type.coord_set->layout().items() : x.type.shape[0];
  return dropped("drop_path", x, dense_type(sizes, x.type.device), p, generator);
}

}  // namespace espalier::detail
