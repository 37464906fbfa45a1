#include "espalier/ops/norm.hpp"

#include "espalier/ops/arithmetic.hpp"
#include "espalier/ops/math.hpp"
#include "ops/rule.hpp"

namespace espalier::detail {
namespace {

Value mean_square(const Value& x, i64 rows, i64 width) {
  const Value squares = apply(scalar_ops::square, x->size, x);
  return apply(scalar_ops::mul, rows,
               ir::reduce(squares, rows, {nullptr, width, &scalar_ops::add, 0}),
               1. / double(width));
}

Value lower_layer_norm(Values in, float eps) {
  const Type& result = in.result();
  const i64 size = result.shape.numel(), width = result.shape[-1];
  const i64 rows = size / width;
  const Value mean =
      ir::reduce(in[0], rows, {nullptr, width, &scalar_ops::add, 0, ir::Summation::mean});
  const Value centred = apply(scalar_ops::sub, size, in[0], along_rows(mean, rows, width));
  const Value variance = mean_square(centred, rows, width);
  Value scale = along_rows(
      apply(scalar_ops::rsqrt, rows, apply(scalar_ops::add, rows, variance, eps)), rows, width);
  if (!in[1] && !in[2]) {
    return ir::map(scalar_ops::mul, {float32, result.dtype, size, "layer_norm"}, centred,
                   std::move(scale));
  }
  return scale_and_shift(apply(scalar_ops::mul, size, centred, std::move(scale)), in[1], in[2],
                         result, "layer_norm");
}

}  // namespace

RulePtr rules::layer_norm(const Type& x, const Type& gain, const Type& bias, float eps) {
  return rule("layer_norm", check_norm("layer_norm", x, gain, bias, eps),
              [eps](Values in) { return lower_layer_norm(in, eps); });
}

RulePtr rules::rms_norm(const Type& x, const Type& gain, float eps) {
  const Type result = check_norm("rms_norm", x, gain, {.role = Role::absent}, eps);
  return rule("rms_norm", result, [=](Values in) {
    const i64 size = in[0]->size, width = result.shape[-1], rows = size / width;
    const Value power = mean_square(in[0], rows, width);
    const Value scale = apply(scalar_ops::rsqrt, rows, apply(scalar_ops::add, rows, power, eps));
    return scale_and_shift(apply(scalar_ops::mul, size, in[0], along_rows(scale, rows, width)),
                           in[1], nullptr, result, "rms_norm");
  });
}

}  // namespace espalier::detail
