#include "espalier/ops/within_rows.hpp"

#include <cmath>

#include "espalier/core/formula_compiler.hpp"
#include "espalier/ops/math.hpp"
#include "espalier/ops/reduce.hpp"
#include "ops/fold.hpp"

namespace espalier::detail::rules {
namespace {

/// Roots whose derivative at 0 is taken to be 0.
constexpr ScalarOp kSquareRoot = internal_op(
    "vector_norm", Typing::floating, [](auto x) { return sqrt(x); },
    [](auto x) { return std::tuple{where(x == 0, 0, 0.5f * rsqrt(x))}; });
constexpr ScalarOp kRoot = internal_op(
    "vector_norm", Typing::floating, [](auto x, auto y) { return pow(x, 1 / y); },
    [](auto x, auto y) { return std::tuple{where(x == 0, 0, pow(x, 1 / y - 1) / y)}; });

/// Checks that `dims` lie within a row. No axes stand for all of those.
Dims axes_within_rows(std::string_view op, const Type& x, const Dims& dims) {
  std::vector<i64> axes;
  for (const i64 dim : dims.values()) axes.push_back(axis_within_rows(op, x, dim));
  for (int axis = x.coord_set != nullptr; dims.values().empty() && axis < x.shape.rank(); ++axis)
    axes.push_back(axis);
  if (axes.empty()) fail(op, "the rows of ", x.shape, " have no axis");
  return axes;
}

/// The rule for the features of `x`, with its rows put back.
RulePtr on_rows(std::string_view op, const Type& x, const RulePtr& dense) {
  Type result = dense->type;
  result.coord_set = x.coord_set;
  return rule(op, result, dense->lower);
}

Value norm_of(const Reducer& reducer, const Value& x, double p) {
  if (p == 2) {
    const Value squares = reducer.fold(apply(scalar_ops::square, x->size, x), Reduction::sum);
    return apply(kSquareRoot, squares->size, squares);
  }
  const Value magnitudes = apply(scalar_ops::abs, x->size, x);
  if (p == 1 || std::isinf(p))
    return reducer.fold(magnitudes, p == 1 ? Reduction::sum : Reduction::max);
  const Value powers = reducer.fold(apply(scalar_ops::pow, x->size, magnitudes, p), Reduction::sum);
  return apply(kRoot, powers->size, powers, p);
}

Reducer norm_reducer(std::string_view op, const Type& x, double p, const Dims& dims) {
  check_floating(op, "the input", x);
  if (!(p > 0)) fail(op, "p must be positive, but is ", p);
  return {op, dense_like(x, x.shape), axes_within_rows(op, x, dims).values()};
}

}  // namespace

RulePtr row_reduce(const Type& x, Reduction op, const Dims& dims, bool keepdim) {
  constexpr std::string_view kOp = "row_reduce";
  return on_rows(kOp, x,
                 reduce(dense_like(x, x.shape), op, axes_within_rows(kOp, x, dims), keepdim));
}

RulePtr row_sum(const Type& x, const Dims& dims, bool keepdim) {
  return row_reduce(x, Reduction::sum, dims, keepdim);
}

RulePtr row_mean(const Type& x, const Dims& dims, bool keepdim) {
  return row_reduce(x, Reduction::mean, dims, keepdim);
}

RulePtr row_prod(const Type& x, const Dims& dims, bool keepdim) {
  return row_reduce(x, Reduction::prod, dims, keepdim);
}

RulePtr row_max(const Type& x, const Dims& dims, bool keepdim) {
  return row_reduce(x, Reduction::max, dims, keepdim);
}

RulePtr row_min(const Type& x, const Dims& dims, bool keepdim) {
  return row_reduce(x, Reduction::min, dims, keepdim);
}

RulePtr row_var(const Type& x, const Dims& dims, bool keepdim, int correction) {
  return on_rows(
      "row_var", x,
      var(dense_like(x, x.shape), axes_within_rows("row_var", x, dims), keepdim, correction));
}

RulePtr row_std(const Type& x, const Dims& dims, bool keepdim, int correction) {
  return on_rows("row_std", x,
                 rules::std(dense_like(x, x.shape), axes_within_rows("row_std", x, dims), keepdim,
                            correction));
}

RulePtr vector_norm(const Type& x, double p, const Dims& dims, bool keepdim) {
  constexpr std::string_view kOp = "vector_norm";
  const Reducer reducer = norm_reducer(kOp, x, p, dims);
  Type result = reducer.result(keepdim, x.dtype);
  result.coord_set = x.coord_set;
  return rule(kOp, result,
              [=](Values in) { return named(norm_of(reducer, in[0], p), in.result().dtype, kOp); });
}

RulePtr normalize(const Type& x, double p, int dim, float eps) {
  constexpr std::string_view kOp = "normalize";
  const Reducer reducer = norm_reducer(kOp, x, p, dim);
  if (!(eps >= 0)) fail(kOp, "eps must not be negative, but is ", eps);
  return rule(kOp, x, [=](Values in) {
    const Value norm = norm_of(reducer, in[0], p);
    const Value divisor = reducer.spread(apply(scalar_ops::clamp_min, norm->size, norm, eps));
    return ir::map(scalar_ops::div, {float32, in.result().dtype, in[0]->size, kOp}, in[0], divisor);
  });
}

}  // namespace espalier::detail::rules
