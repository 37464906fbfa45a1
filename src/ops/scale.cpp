#include "espalier/ops/scale.hpp"

#include "coords/children.hpp"
#include "coords/resampling.hpp"
#include "coords/selection.hpp"
#include "espalier/ops/compare.hpp"
#include "ops/fold.hpp"
#include "passes/passes.hpp"

namespace espalier::detail::rules {
namespace {

Window blocks(std::string_view op, Int3 factor) {
  const Window window = Window::blocks(factor);
  window.check(op);
  return window;
}

[[noreturn]] void refuse_ascent(std::string_view op, const CoordSet& coord_set, Int3 factor) {
  const CoordSet::Parent& parent = coord_set.parent();
  fail(op, "with the factor ", factor, " it needs a subdivision mask, since these voxels ",
       parent.finer ? str("came from a finer set by ", parent.window.stride)
                    : "came from no finer set");
}

Selection by_mask(std::string_view op, const Type& x, Int3 factor, const Evaluated& mask) {
  return subdivide(op, *x.coord_set, factor, mask_of(op, mask, x, {x.shape[0], factor.volume()}));
}

RulePtr upsampled(const Type& x, Int3 factor, const Evaluated* mask) {
  constexpr std::string_view kOp = "upsample";
  blocks(kOp, factor);
  if (mask != nullptr) {
    const Selection children = by_mask(kOp, x, factor, *mask);
    return picked_rows(kOp, x, moved_to(x, *children.coord_set), children.sources);
  }
  // One upsampling may undo several downsamplings, whose strides multiply to its factor.
  std::vector<std::pair<ir::RelationPtr, i64>> steps;
  CoordSetPtr coord_set = x.coord_set->shared_from_this();
  Int3 left = factor;
  do {
    const CoordSet::Parent& parent = coord_set->parent();
    for (int axis = 0; axis < 3; ++axis) {
      if (!parent.finer || left[axis] % parent.window.stride[axis] != 0)
        refuse_ascent(kOp, *x.coord_set, factor);
      left[axis] /= parent.window.stride[axis];
    }
    const Level step = step_up(*coord_set);
    steps.emplace_back(step.maps->parents(), step.coord_set->layout().rows());
    coord_set = step.coord_set;
  } while (left != 1);
  return rule(kOp, moved_to(x, *coord_set), [=, width = row_width(x)](Values in) {
    Value rows = in[0];
    for (const auto& [parents, count] : steps) rows = take_rows(rows, parents, count, width, kOp);
    return rows;
  });
}

RulePtr channels_spread(const Type& x, Int3 factor, const Evaluated* mask) {
  constexpr std::string_view kOp = "channel2spatial";
  check_matrix(kOp, x);
  blocks(kOp, factor);
  if (x.shape[1] % factor.volume() != 0) {
    fail(kOp, x.shape[1], " channels do not divide among ", factor.volume(), " children");
  }
  Selection children;
  if (mask != nullptr) {
    children = by_mask(kOp, x, factor, *mask);
  } else {
    if (!x.coord_set->parent().finer || x.coord_set->parent().window.stride != factor)
      refuse_ascent(kOp, *x.coord_set, factor);
    const Level step = step_up(*x.coord_set);
    children = {.coord_set = step.coord_set, .slots = step.maps->slots(kOp)};
  }
  const Type slots = dense_like(x, {x.shape[0] * factor.volume(), x.shape[1] / factor.volume()});
  const Type result = moved_to(slots, *children.coord_set);
  return rule(kOp, result, [=, rows = result.shape[0], width = result.shape[1]](Values in) {
    // On a surface about half of the children are absent, and a convolution need not compute those.
    const auto maps_of = [&](const ir::Relation& neighbors, i64 parents) {
      return child_taps(neighbors, parents, *children.slots->tables().sources, rows,
                        factor.volume());
    };
    const Value direct =
        children.slots->partial
            ? nullptr
            : passes::conv_over_children(in[0], rows, factor.volume(), width, maps_of);
    return direct ? named(direct, result.dtype, kOp)
                  : take_rows(in[0], children.slots, rows, width, kOp);
  });
}

}  // namespace

RulePtr downsample(const Type& x, Int3 factor, Reduction op) {
  const Level step = step_down("downsample", *x.coord_set, blocks("downsample", factor));
  return reduced_groups("downsample", x, moved_to(x, *step.coord_set), step.maps->groups(), op);
}

RulePtr spatial2channel(const Type& x, Int3 factor) {
  constexpr std::string_view kOp = "spatial2channel";
  check_matrix(kOp, x);
  const Level step = step_down(kOp, *x.coord_set, blocks(kOp, factor));
  const Shape shape{step.coord_set->layout().rows(), Shape{factor.volume(), x.shape[1]}.numel()};
  return picked_rows(kOp, x, shaped(moved_to(x, *step.coord_set), shape),
                     ir::table_relation(step.maps->children(kOp), true, ir::Readers::one));
}

RulePtr subdivision(const Type& x) {
  constexpr std::string_view kOp = "subdivision";
  if (!x.coord_set->parent().finer) fail(kOp, "these voxels came from no finer set");
  const Type result{
      {x.shape[0], x.coord_set->parent().window.stride.volume()}, x.coord_set, x.device, boolean};
  const i64 size = result.shape.numel();
  const Value children = ir::input(step_up(*x.coord_set).maps->children(kOp), int32, size);
  return rule(kOp, result, [=](Values) {
    return ir::map(scalar_ops::greater_equal, {int32, boolean, size, kOp}, children, 0.0);
  });
}

RulePtr drop_finer_scales(const Type& x) {
  const auto loose =
      std::make_shared<CoordSet>(x.coord_set->voxels().shared_from_this(), x.coord_set->scale());
  return retyped("drop_finer_scales", moved_to(x, *loose));
}

RulePtr upsample(const Type& x, Int3 factor) { return upsampled(x, factor, nullptr); }

RulePtr upsample(const Type& x, Int3 factor, const Evaluated& mask) {
  return upsampled(x, factor, &mask);
}

RulePtr channel2spatial(const Type& x, Int3 factor) { return channels_spread(x, factor, nullptr); }

RulePtr channel2spatial(const Type& x, Int3 factor, const Evaluated& mask) {
  return channels_spread(x, factor, &mask);
}

}  // namespace espalier::detail::rules
