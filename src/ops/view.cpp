#include "espalier/ops/view.hpp"

#include <algorithm>

#include "coords/selection.hpp"
#include "ops/lower_view.hpp"
#include "ops/rule.hpp"

namespace espalier::detail::rules {
namespace {

int row_axis(std::string_view op, const Type& x, int dim, int rank) {
  const int axis = axis_of(op, x.shape, dim, rank);
  if (axis == 0 && x.coord_set != nullptr) fail(op, "axis 0 is the items, which must stay first");
  return axis;
}

RulePtr permuted(std::string_view op, const Type& x, const View& view) {
  if (x.coord_set != nullptr && view.front().axis != 0)
    fail(op, "axis 0 is the items, which must stay first");
  std::vector<i64> sizes;
  for (const ViewAxis& view_axis : view) sizes.push_back(view_axis.dim.size);
  return rule(op, shaped(x, sizes), [=](Values in) { return lower_view(in[0], x, view, op); });
}

}  // namespace

RulePtr reshape(const Type& x, const Dims& shape) {
  const int kept = x.coord_set != nullptr ? 1 : 0;
  const Shape old = x.shape.slice(kept);
  std::vector<i64> sizes = shape.values();
  const auto refuse = [&] {
    fail("reshape", kept == 1 ? "a row of " : "the shape ", old, " cannot become [",
         detail::join(shape.values()), "]");
  };
  const auto free = std::ranges::find(sizes, -1);
  if (free != sizes.end()) *free = 1;
  if (std::ranges::any_of(sizes, [](i64 size) { return size < 0; })) refuse();
  if (const i64 rest = Shape(sizes).numel(); free != sizes.end()) {
    if (rest == 0) refuse();
    *free = old.numel() / rest;
  }
  if (Shape(sizes).numel() != old.numel()) refuse();
  return retyped("reshape", shaped(x, x.shape.slice(0, kept).join(sizes)));
}

RulePtr unsqueeze(const Type& x, int dim) {
  const int axis = row_axis("unsqueeze", x, dim, x.shape.rank() + 1);
  return retyped("unsqueeze",
                 shaped(x, x.shape.slice(0, axis).join({1}).join(x.shape.slice(axis))));
}

RulePtr squeeze(const Type& x, int dim) {
  const int axis = row_axis("squeeze", x, dim, x.shape.rank());
  if (x.shape[axis] != 1)
    fail("squeeze", "axis ", dim, " of ", x.shape, " does not have the size 1");
  return retyped("squeeze", shaped(x, x.shape.slice(0, axis).join(x.shape.slice(axis + 1))));
}

RulePtr permute(const Type& x, const Dims& order) {
  const View whole = whole_view(x.shape);
  View view;
  for (const i64 dim : order.values()) view.push_back(whole[axis_of("permute", x, dim)]);
  if (!std::ranges::is_permutation(view, whole, {}, &ViewAxis::axis, &ViewAxis::axis)) {
    fail("permute", "[", detail::join(order.values()), "] must name each axis of ", x.shape,
         " once");
  }
  return permuted("permute", x, view);
}

RulePtr transpose(const Type& x, int dim0, int dim1) {
  View view = whole_view(x.shape);
  const int one = axis_of("transpose", x, dim0), other = axis_of("transpose", x, dim1);
  std::swap(view[one], view[other]);
  return permuted("transpose", x, view);
}

RulePtr flip(const Type& x, const Dims& dims) {
  View view = whole_view(x.shape);
  for (const i64 dim : dims.values()) {
    const int axis = axis_within_rows("flip", x, dim);
    if (view[axis].dim.stride < 0)
      fail("flip", "[", detail::join(dims.values()), "] names axis ", axis, " twice");
    view[axis] = {axis, {x.shape[axis], -1}, x.shape[axis] - 1};
  }
  return permuted("flip", x, view);
}

RulePtr repeat_interleave(const Type& x, i64 repeats, int dim) {
  constexpr std::string_view kOp = "repeat_interleave";
  const int axis = axis_of(kOp, x, dim);
  if (repeats < 0) fail(kOp, "the number of repeats, ", repeats, ", is negative");
  if (axis == 0 && x.coord_set != nullptr) {
    const i64 count = Shape{x.coord_set->layout().items(), repeats}.numel();
    check_items(kOp, count);
    std::vector<i64> items(count);
    for (i64 item = 0; item < count; ++item) items[item] = item / repeats;
    const Selection picked = select_items(*x.coord_set, items);
    return picked_rows(kOp, x, moved_to(x, *picked.coord_set), picked.sources);
  }
  View view = whole_view(x.shape);
  view.insert(view.begin() + axis + 1, {axis, {repeats, 0}});
  return rule(kOp, shaped(x, x.shape.with(axis, Shape{x.shape[axis], repeats}.numel())),
              [=](Values in) { return lower_view(in[0], x, view, kOp); });
}

}  // namespace espalier::detail::rules
