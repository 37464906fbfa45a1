#include "espalier/ops/reduce.hpp"

#include "espalier/core/formula_compiler.hpp"
#include "espalier/ops/activations.hpp"
#include "espalier/ops/arithmetic.hpp"
#include "espalier/ops/compare.hpp"
#include "espalier/ops/math.hpp"
#include "ops/broadcast.hpp"
#include "ops/fold.hpp"

namespace espalier::detail::rules {
namespace {

/// Subtracts a correction `y` from a sum of squares `x`, stopping at 0, unless `y` has overflowed.
constexpr ScalarOp kLessExcess = internal_op(
    "less_excess", Typing::floating,
    [](auto x, auto y) { return where(!isfinite(y), x, where(x < y, 0, x - y)); },
    [](auto, auto) { return std::tuple{1}; });

RulePtr reduced(std::string_view name, const Type& x, const Reducer& reducer, Reduction op,
                bool keepdim) {
  const DType dtype = reduced_dtype(op, x.dtype);
  return rule(name, reducer.result(keepdim, dtype), [=](Values in) {
    const Value total = reducer.fold(in_registers(in[0], dtype), op);
    return named(op == Reduction::mean ? reducer.average(total) : total, dtype, name);
  });
}

/// Returns the smallest of the indices `places` at which `x` has its maximum or minimum. No index
/// is greater than `last`.
Value place_of_extreme(const Reducer& reducer, const Value& x, Reduction op, const Value& places,
                       i64 last) {
  // Round half values, so that the fold and the comparison see the same bits whether or not `x` is
  // materialised.
  const Value values = ir::map(scalar_ops::copy, {x->dtype, x->dtype, x->size, {}, true}, x);
  const Value attains = ir::map(kAttains, {x->dtype, boolean, x->size}, values,
                                reducer.spread(reducer.fold(values, op)));
  const Value candidates = ir::map(scalar_ops::where, {places->dtype, places->dtype, x->size},
                                   attains, places, whole(last));
  return reducer.fold(candidates, Reduction::min);
}

RulePtr variance(const Type& x, const Dims& dims, bool keepdim, int correction, bool root) {
  const std::string_view op = root ? "std" : "var";
  const Reducer reducer = Reducer::over(op, x, dims);
  const DType dtype = reduced_dtype(Reduction::mean, x.dtype);
  return rule(op, reducer.result(keepdim, dtype), [=](Values in) {
    const Value values = in_registers(in[0], float32);
    const Value mean = reducer.average(reducer.fold(values, Reduction::sum));
    const Value centred = apply(scalar_ops::sub, values->size, values, reducer.spread(mean));
    const Value about_rounded_mean =
        reducer.fold(apply(scalar_ops::square, values->size, centred), Reduction::sum);
    // The mean's rounding error inflates the sum of squares. The deviations would sum to 0 with an
    // exact mean, so their sum measures that error. Being 0 in theory, it needs no gradient.
    const Value drift = reducer.fold(ir::untracked(centred), Reduction::sum);
    const Value excess = apply(scalar_ops::mul, drift->size, drift, reducer.average(drift));
    const Value squares = apply(kLessExcess, excess->size, about_rounded_mean, excess);
    return ir::map(root ? scalar_ops::sqrt : scalar_ops::copy, {float32, dtype, squares->size, op},
                   reducer.average(squares, correction));
  });
}

RulePtr arg_reduce(const Type& x, Reduction op, int dim, bool keepdim) {
  const std::string_view name = op == Reduction::max ? "argmax" : "argmin";
  const int axis = axis_within_rows(name, x, dim);
  const i64 length = x.shape[axis];
  if (length == 0) fail(name, "axis ", dim, " of ", x.shape, " is empty");
  const Type dense = dense_like(x, x.shape);
  const Reducer reducer(name, dense, {axis});
  Type result = reducer.result(keepdim, int64);
  result.coord_set = x.coord_set;

  return rule(name, result, [=](Values in) {
    const DType counter = length <= kMaxRows ? int32 : int64;
    const Type line{Shape{length}.join(std::vector<i64>(x.shape.rank() - axis - 1, 1))};
    Arg places(line, converted(ir::positions(length), counter));
    broadcast(places, dense);
    return named(place_of_extreme(reducer, in[0], op, places.value, length - 1), int64, name);
  });
}

RulePtr item_arg_reduce(const Type& x, Reduction op) {
  const std::string_view name = op == Reduction::max ? "item_argmax" : "item_argmin";
  const Reducer reducer(name, x, {});
  const Type result = reducer.result(true, int64);
  return rule(name, result, [=](Values in) {
    const Layout& layout = x.coord_set->layout();
    const i64 rows = layout.rows();
    if (rows == 0) return constant(0, int64, result.shape.numel());
    const Value starts = ir::input(layout.starts(), int32, layout.items() + 1);
    const Value places = ir::map(scalar_ops::sub, {int32, int32, rows}, ir::positions(rows),
                                 take_rows(starts, layout.item_of_row(), rows, 1));
    return named(
        place_of_extreme(reducer, in[0], op, along_rows(places, rows, row_width(x)), rows - 1),
        int64, name);
  });
}

}  // namespace

RulePtr reduce(const Type& x, Reduction op, const Dims& dims, bool keepdim) {
  if (op == Reduction::first) fail("reduce", "first is for rows alone: use select or global_pool");
  return reduced(name_of(op), x, Reducer::over(name_of(op), x, dims), op, keepdim);
}

RulePtr global_pool(const Type& x, Reduction op) {
  constexpr std::string_view kOp = "global_pool";
  if (op != Reduction::first) return reduced(kOp, x, Reducer(kOp, x, {}), op, true);
  const Groups items = x.coord_set->layout().groups();
  return reduced_groups(kOp, x, dense_like(x, x.shape.with(0, items.count)), items, op);
}

RulePtr sum(const Type& x, const Dims& dims, bool keepdim) {
  return reduce(x, Reduction::sum, dims, keepdim);
}

RulePtr mean(const Type& x, const Dims& dims, bool keepdim) {
  return reduce(x, Reduction::mean, dims, keepdim);
}

RulePtr prod(const Type& x, const Dims& dims, bool keepdim) {
  return reduce(x, Reduction::prod, dims, keepdim);
}

RulePtr max(const Type& x, const Dims& dims, bool keepdim) {
  return reduce(x, Reduction::max, dims, keepdim);
}

RulePtr min(const Type& x, const Dims& dims, bool keepdim) {
  return reduce(x, Reduction::min, dims, keepdim);
}

RulePtr var(const Type& x, const Dims& dims, bool keepdim, int correction) {
  return variance(x, dims, keepdim, correction, false);
}

RulePtr std(const Type& x, const Dims& dims, bool keepdim, int correction) {
  return variance(x, dims, keepdim, correction, true);
}

RulePtr argmax(const Type& x, int dim, bool keepdim) {
  return arg_reduce(x, Reduction::max, dim, keepdim);
}

RulePtr argmin(const Type& x, int dim, bool keepdim) {
  return arg_reduce(x, Reduction::min, dim, keepdim);
}

RulePtr item_argmax(const Type& x) { return item_arg_reduce(x, Reduction::max); }

RulePtr item_argmin(const Type& x) { return item_arg_reduce(x, Reduction::min); }

}  // namespace espalier::detail::rules
