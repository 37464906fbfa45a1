#include "espalier/core/formula_compiler.hpp"
#include "espalier/ops/activations.hpp"
#include "espalier/ops/points.hpp"
#include "kernels/coords/points.hpp"
#include "ops/rule.hpp"
#include "runtime/tasks.hpp"

namespace espalier::detail::rules {

namespace {

constexpr i64 kCorners = 8;

/// A feature `x` times its weight `y`. A NaN whose weight is 0 does not reach the result.
constexpr ScalarOp kWeighted = internal_op(
    "sample", Typing::floating, [](auto x, auto y) { return where(y == 0, y, x * y); },
    [](auto x, auto y) {
      return std::tuple{y, x};
    });

/// The weights, as a function of the `count` points whose derivative is `slopes`.
Value weights_of(const Value& points, const BufferPtr& weights, const BufferPtr& slopes,
                 i64 count) {
  const i64 taps = count * kCorners, columns = points->size / count;
  const auto derivative = [=](int, const Value& gradient, const Value&) {
    const Value terms = apply(scalar_ops::mul, 3 * taps, ir::input(slopes, float32, 3 * taps),
                              along_rows(gradient, taps, 3));
    const Value sums = ir::reduce(
        terms, count, {ir::affine_relation({{{taps, 1}}}, kCorners), 3, &scalar_ops::add, 0});
    // The item's column, if there is one, has no gradient.
    return ir::gather(sums, count,
                      {nullptr, columns, 3, {{{columns, 1, columns - 3, columns}}, 3 - columns}});
  };
  return ir::call({points}, float32, taps,
                  {[weights](ir::Call::Operands) { return weights; }, derivative}, "sample");
}

}  // namespace

RulePtr sample(const Type& x, const Evaluated& points, Sampling mode) {
  constexpr std::string_view kOp = "sample";
  const Type& type = points.type();
  const Layout* batch = type.coord_set != nullptr ? &type.coord_set->layout() : nullptr;
  check_device(kOp, "the points", type, x);
  if (type.dtype != float32 || type.shape.rank() != 2 ||
      type.shape[1] != (batch != nullptr ? 3 : 4)) {
    fail(kOp, "the points must be float32 ",
         batch != nullptr ? "[P, 3]" : "[P, 4] as (item, x, y, z)", ", but are ", type.dtype, " ",
         type.shape);
  }
  if (batch != nullptr && batch->items() != x.coord_set->layout().items()) {
    fail(kOp, "the points have ", batch->items(), " items, but the input has ",
         x.coord_set->layout().items());
  }
  const bool nearest = mode == Sampling::nearest;
  if (!nearest) check_floating(kOp, "the input", x);

  const i64 count = type.shape[0], taps = nearest ? count : count * kCorners;
  const BufferPtr sources = runtime::allocate<int>(x.device, taps);
  const BufferPtr weights = nearest ? nullptr : runtime::allocate<float>(x.device, taps);
  const Value& positions = points.term().value;
  const BufferPtr slopes =
      !nearest && positions->tracked ? runtime::allocate<float>(x.device, 3 * taps) : nullptr;
  runtime::run_task(
      x.device, count,
      kernels::FindCorners{buffer_of(points.term())->as<float>(),
                           batch != nullptr ? batch->items_of_rows() : nullptr,
                           x.coord_set->voxels().directory(), mode == Sampling::renormalize,
                           sources->as<int>(), data_of<float>(weights), data_of<float>(slopes)},
      64);
  ++counters.map_builds;

  const Type result{x.shape.with(0, count), type.coord_set, x.device, x.dtype};
  if (nearest) return picked_rows(kOp, x, result, ir::table_relation(sources, true));
  return rule(kOp, result, [=, width = row_width(x)](Values in) {
    const Value terms = apply(slopes ? kWeighted : scalar_ops::mul, taps * width,
                              take_rows(in[0], ir::table_relation(sources, true), taps, width),
                              along_rows(slopes ? weights_of(positions, weights, slopes, count)
                                                : ir::input(weights, float32, taps),
                                         taps, width));
    return named(detail::ir::reduce(
                     terms, count,
                     {ir::affine_relation({{{taps, 1}}}, kCorners), width, &scalar_ops::add, 0}),
                 x.dtype, kOp);
  });
}

}  // namespace espalier::detail::rules
