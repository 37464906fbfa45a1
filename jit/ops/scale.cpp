#include "espalier/ops/scale.hpp"

#include "espalier/ops/compare.hpp"
#include "ops/fold.hpp"
#include "ops/product.hpp"
#include "space/resampling.hpp"
#include "space/selection.hpp"

namespace espalier::detail::rules {
namespace {

Window blocks(std::string_view op, Int3 factor) {
  const Window window = Window::blocks(factor);
  window.check(op);
  return window;
}

[[noreturn]] void refuse_ascent(std::string_view op, const Space& space, Int3 factor) {
  const Space::Origin& origin = space.origin();
  fail(op, "with the factor ", factor, " it needs a subdivision mask, since these voxels ",
       origin.finer ? str("came from a finer set by ", origin.window.stride)
                    : "came from no finer set");
}

Selection by_mask(std::string_view op, const Type& x, Int3 factor, const Evaluated& mask) {
  return subdivide(op, *x.space, factor, mask_of(op, mask, x, {x.shape[0], factor.volume()}));
}

}  // namespace

RulePtr downsample(const Type& x, Int3 factor, Reduction op) {
  const Level step = step_down("downsample", *x.space, blocks("downsample", factor));
  return reduced_groups("downsample", x, moved_to(x, *step.space), step.maps->groups(), op);
}

RulePtr spatial2channel(const Type& x, Int3 factor) {
  constexpr std::string_view kOp = "spatial2channel";
  check_matrix(kOp, x);
  const Level step = step_down(kOp, *x.space, blocks(kOp, factor));
  const Shape shape{step.space->layout().rows(), Shape{factor.volume(), x.shape[1]}.numel()};
  return picked_rows(kOp, x, shaped(moved_to(x, *step.space), shape),
                     table_relation(step.maps->children(kOp), true, Readers::one));
}

RulePtr upsample(const Type& x, Int3 factor, const Evaluated* mask) {
  constexpr std::string_view kOp = "upsample";
  blocks(kOp, factor);
  if (mask != nullptr) {
    const Selection children = by_mask(kOp, x, factor, *mask);
    return picked_rows(kOp, x, moved_to(x, *children.space), children.sources);
  }
  // One factor may undo several steps.
  std::vector<std::pair<RelationPtr, i64>> steps;
  SpacePtr space = x.space->shared_from_this();
  Int3 left = factor;
  do {
    const Space::Origin& origin = space->origin();
    for (int axis = 0; axis < 3; ++axis) {
      if (!origin.finer || left[axis] % origin.window.stride[axis] != 0)
        refuse_ascent(kOp, *x.space, factor);
      left[axis] /= origin.window.stride[axis];
    }
    const Level step = step_up(*space);
    steps.emplace_back(step.maps->parents(), step.space->layout().rows());
    space = step.space;
  } while (left != 1);
  return rule(kOp, moved_to(x, *space), [=, width = row_width(x)](Values in) {
    Value rows = in[0];
    for (const auto& [parents, count] : steps) rows = take_rows(rows, parents, count, width, kOp);
    return rows;
  });
}

RulePtr channel2spatial(const Type& x, Int3 factor, const Evaluated* mask) {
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
    if (!x.space->origin().finer || x.space->origin().window.stride != factor)
      refuse_ascent(kOp, *x.space, factor);
    const Level step = step_up(*x.space);
    children = {.space = step.space, .slots = step.maps->slots(kOp)};
  }
  const Type slots = dense_like(x, {x.shape[0] * factor.volume(), x.shape[1] / factor.volume()});
  const Type result = moved_to(slots, *children.space);
  return rule(kOp, result, [=, rows = result.shape[0], width = result.shape[1]](Values in) {
    // On a surface about half of the children are absent, and a convolution need not compute those.
    const Value direct = convolve_children(in[0], *children.slots, rows, factor.volume(), width);
    return direct ? named(direct, result.dtype, kOp)
                  : take_rows(in[0], children.slots, rows, width, kOp);
  });
}

RulePtr subdivision(const Type& x) {
  constexpr std::string_view kOp = "subdivision";
  if (!x.space->origin().finer) fail(kOp, "these voxels came from no finer set");
  const Type result{
      {x.shape[0], x.space->origin().window.stride.volume()}, x.space, x.device, boolean};
  const i64 size = result.shape.numel();
  const Value children = input(step_up(*x.space).maps->children(kOp), int32, size);
  return rule(kOp, result, [=](Values) {
    return map(scalar_ops::greater_equal, {int32, boolean, size, kOp}, children, 0.0);
  });
}

RulePtr drop_finer_scales(const Type& x) {
  const auto loose =
      std::make_shared<Space>(x.space->voxels().shared_from_this(), x.space->scale());
  return retyped("drop_finer_scales", moved_to(x, *loose));
}

}  // namespace espalier::detail::rules
