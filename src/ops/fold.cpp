#include "ops/fold.hpp"

#include <cmath>
#include <numeric>

#include "espalier/ops/arithmetic.hpp"
#include "espalier/ops/compare.hpp"
#include "ops/broadcast.hpp"

namespace espalier::detail {
namespace {

/// A last axis that is longer than this is treated as rows instead of columns.
constexpr i64 kWidestFold = 65536;

constexpr std::string_view kPartial = "partial_reduce";

using Sizes = std::vector<i64>;

i64 numel_of(const Sizes& sizes, int first, int last) {
  return std::reduce(sizes.begin() + first, sizes.begin() + last, i64{1}, std::multiplies());
}

/// Folds the `reduced` axes among the first `leading`. The axes from `leading` on form a row.
Value fold_leading(Value x, Sizes sizes, const std::vector<bool>& reduced, int leading,
                   Reduction op) {
  // A loop over non-adjacent reduced axes needs an integer division at each step. So fold the last
  // run of adjacent ones first, if it has enough terms to be worth a kernel of its own.
  constexpr i64 kTermsWorthAKernel = 256;
  int last = leading;
  while (last > 0 && !reduced[last - 1]) --last;
  int first = last;
  while (first > 0 && reduced[first - 1]) --first;
  int gap = first;
  while (gap > 0 && !reduced[gap - 1]) --gap;
  if (gap > 0 && numel_of(sizes, gap, first) > 1 &&
      numel_of(sizes, first, last) >= kTermsWorthAKernel) {
    std::vector<bool> adjacent = reduced;
    std::fill_n(adjacent.begin(), first, false);
    x = fold_leading(std::move(x), sizes, adjacent, leading, op);
    std::fill(sizes.begin() + first, sizes.begin() + last, 1);
  }

  ir::AffineMap order;
  i64 taps = 1;
  for (const bool inner : {false, true}) {
    for (int axis = 0; axis < leading; ++axis) {
      if (reduced[axis] != inner) continue;
      order.dims.push_back({sizes[axis], numel_of(sizes, axis + 1, leading)});
      if (inner) taps *= sizes[axis];
    }
  }
  const i64 width = numel_of(sizes, leading, int(sizes.size()));
  return fold_taps(std::move(x), order, taps, width, op, leading > 0 && reduced[0]);
}

Value fold_axes(Value x, const Shape& shape, std::vector<bool> reduced, Reduction op) {
  Sizes sizes(shape.begin(), shape.end());
  // Split a long last axis that is not reduced into rows that can be vectorised, if it divides.
  if (shape.rank() > 1 && shape[-1] > kWidestFold && !reduced.back() && shape[-1] % 8 == 0) {
    const i64 width = shape[-1] % 256 == 0 ? 256 : 8;
    sizes.back() /= width;
    sizes.push_back(width);
    reduced.push_back(false);
  }
  const bool has_columns = sizes.size() > 1 && sizes.back() <= kWidestFold;
  x = fold_leading(std::move(x), sizes, reduced, int(sizes.size()) - int(has_columns), op);
  if (!has_columns || !reduced.back()) return x;
  return folded(x, x->size / sizes.back(), nullptr, sizes.back(), op);
}

/// Returns the relation in which each result row reads `taps` consecutive indices of `order`.
std::shared_ptr<ir::Relation> stage_of(const ir::AffineMap& order, i64 taps, bool few_rows) {
  ir::RelationForm form = *ir::affine_relation(order, taps);
  form.few_rows = few_rows;
  form.regular = order.dims.back().size % taps == 0;
  return std::make_shared<ir::Relation>(form);
}

ir::RelationPtr last_stage(const ir::AffineMap& order, i64 parts, i64 terms, bool few_rows) {
  const auto relation = stage_of(order, parts, few_rows);
  relation->identity = mix(relation->identity, terms);
  return relation;
}

/// Whether a fold has so few results that several GPU threads should cooperate on each one.
bool are_few(i64 results) { return results <= 1 << 15; }

/// The maximum or minimum of an empty group is defined as 0.
Value zero_if_empty(const Value& x, const Groups& groups, Reduction op) {
  if (!groups.may_be_empty || (op != Reduction::max && op != Reduction::min)) return x;
  const Value present =
      ir::map(scalar_ops::greater, {int32, boolean, groups.count}, group_sizes(groups), 0.0);
  return ir::map(scalar_ops::where, {x->dtype, x->dtype, x->size},
                 along_rows(present, groups.count, x->size / groups.count), x, 0.0);
}

Value divided(const Value& sum, const Value& terms) {
  const Value divisor = apply(scalar_ops::maximum, terms->size, terms, 1.0);
  return apply(scalar_ops::div, sum->size, sum,
               along_rows(divisor, terms->size, sum->size / terms->size));
}

}  // namespace

Value folded(Value x, i64 count, ir::RelationPtr rows, i64 width, Reduction op,
             std::string_view label, ir::Summation summation) {
  const auto with = [&](const ScalarOp& how, double start) {
    return ir::reduce(std::move(x), count, {std::move(rows), width, &how, start, summation}, label);
  };
  switch (op) {
    case Reduction::prod: return with(scalar_ops::mul, 1);
    case Reduction::max: return with(scalar_ops::maximum, -INFINITY);
    case Reduction::min: return with(scalar_ops::minimum, INFINITY);
    default: return with(scalar_ops::add, 0);
  }
}

Value finish_groups(const Value& totals, const Groups& groups, Reduction op) {
  if (op == Reduction::mean) return divided(totals, group_sizes(groups));
  return zero_if_empty(totals, groups, op);
}

ir::RelationPtr second_stage(const ir::AffineMap& order, i64 parts, i64 terms, i64 results) {
  return last_stage(order, parts, terms, are_few(results));
}

Value fold_taps(Value x, ir::AffineMap order, i64 taps, i64 width, Reduction op, bool varies) {
  // A fold longer than the first limit runs in two stages. One that reaches the second has enough
  // terms for the threads of a GPU block to cooperate on each result.
  constexpr i64 kLongestFold = 512, kMinTapsToCooperate = 16384;
  order = order.simplified();
  const i64 rows = order.size() / taps;
  if (!varies && taps <= kLongestFold)
    return taps > 1 ? folded(x, rows, stage_of(order, taps, false), width, op, "reduce") : x;

  if (order.dims.back().size % taps != 0) {
    x = take_rows(x, ir::affine_relation(order), rows * taps, width);
    order = {{{rows * taps, 1}}};
  }
  // Split the innermost dim into results and taps, and pad the taps to whole runs. There is always
  // some padding, because a dim without a bound would compile a different kernel.
  const i64 run = std::max<i64>(std::llround(std::sqrt(double(taps))), 2), runs = taps / run + 1;
  const ir::Dim fastest = order.dims.back();
  order.dims.back() = {fastest.size / taps, fastest.stride * taps};
  order.dims.push_back({runs * run, fastest.stride, 0, taps});
  // The hint changes the kernel, so base it on whichever of the two counts does not vary.
  const bool few_rows = varies ? are_few(rows * width) : taps >= kMinTapsToCooperate;
  x = folded(x, rows * runs, stage_of(order, run, few_rows), width, op, kPartial);
  return folded(x, rows, last_stage({{{rows * runs, 1}}}, runs, taps, few_rows), width, op,
                "reduce");
}

std::string_view name_of(Reduction op) {
  constexpr std::array kNames{"sum", "mean", "prod", "max", "min", "first"};
  return kNames.at(static_cast<int>(op));
}

DType reduced_dtype(Reduction op, DType dtype) {
  if (is_floating(dtype)) return dtype;
  return op == Reduction::mean                           ? float32
         : op == Reduction::sum || op == Reduction::prod ? int64
                                                         : dtype;
}

Value group_sizes(const Groups& groups) {
  const Value offsets = ir::input(groups.offsets, int32, groups.count + 1);
  const auto from = [&](i64 first) {
    return take_rows(offsets, ir::affine_relation({{{groups.count, 1}}, first}), groups.count, 1);
  };
  return ir::map(scalar_ops::sub, {int32, int32, groups.count}, from(1), from(0));
}

RulePtr reduced_groups(std::string_view name, const Type& x, Type result, const Groups& groups,
                       Reduction op, ir::Summation summation) {
  if (op == Reduction::first) return picked_rows(name, x, result, groups.first());
  result.dtype = reduced_dtype(op, x.dtype);
  return rule(name, result, [=, width = entry_width(name, x)](Values in) {
    if (in[0]->size == 0)
      return constant(op == Reduction::prod, result.dtype, result.shape.numel());
    const Value total = folded(in_registers(in[0], result.dtype), groups.count, groups.relation(),
                               width, op, {}, summation);
    return named(finish_groups(total, groups, op), result.dtype, name);
  });
}

Reducer::Reducer(std::string_view op, const Type& x, const std::vector<i64>& dims)
    : x_(shaped(x, x.shape)), reduced_(x.shape.rank()), kept_(x.shape) {
  if (x.coord_set != nullptr) kept_ = kept_.with(0, x.coord_set->layout().items());
  for (const i64 dim : dims) {
    const int axis = axis_of(op, x, dim);
    if (reduced_[axis]) fail(op, "[", join(dims), "] names axis ", axis, " twice");
    reduced_[axis] = true;
    kept_ = kept_.with(axis, 1);
  }
}

Reducer Reducer::over(std::string_view op, const Type& x, const Dims& dims) {
  std::vector<i64> axes = dims.values();
  for (int axis = 0; dims.values().empty() && axis < x.shape.rank(); ++axis) axes.push_back(axis);
  return {op, x, axes};
}

Type Reducer::result(bool keepdim, DType dtype) const {
  std::vector<i64> sizes;
  for (int axis = 0; axis < kept_.rank(); ++axis) {
    if (keepdim || !reduced_[axis]) sizes.push_back(kept_[axis]);
  }
  return {sizes, nullptr, x_.device, dtype};
}

i64 Reducer::terms() const {
  i64 count = 1;
  for (int axis = 0; axis < kept_.rank(); ++axis) count *= reduced_[axis] ? x_.shape[axis] : 1;
  return count;
}

Value Reducer::fold(const Value& x, Reduction op) const {
  if (x->size == 0)
    return constant(op == Reduction::prod, ir::register_type(x->dtype), kept_.numel());
  if (!by_item()) return fold_axes(x, x_.shape, reduced_, op);
  const Layout::Stages& stages = x_.coord_set->layout().stages();
  const LayoutPtr &runs = stages.runs, &items = stages.items;
  const i64 width = row_width(x_);
  Value total = folded(x, runs->items(), stages.relation(*runs), width, op, kPartial);
  total = folded(total, items->items(), stages.relation(*items), width, op, "reduce");
  return fold_axes(zero_if_empty(total, items->groups(), op), x_.shape.with(0, items->items()),
                   reduced_, op);
}

Value Reducer::average(const Value& sum, int correction) const {
  if (!by_item())
    return apply(scalar_ops::div, sum->size, sum, double(std::max<i64>(terms() - correction, 1)));
  const i64 items = kept_[0];
  const Value count =
      apply(scalar_ops::mul, items, group_sizes(x_.coord_set->layout().groups()), double(terms()));
  return divided(sum, apply(scalar_ops::sub, items, count, correction));
}

Value Reducer::spread(Value result) const {
  const Type type{kept_, nullptr, x_.device, result->dtype};
  Arg operand(type, std::move(result));
  broadcast(operand, x_);
  return operand.value;
}

}  // namespace espalier::detail
