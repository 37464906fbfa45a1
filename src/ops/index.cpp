#include "espalier/ops/index.hpp"

#include <algorithm>

#include "coords/selection.hpp"
#include "ops/lower_view.hpp"
#include "ops/rule.hpp"
#include "runtime/devices.hpp"

namespace espalier::detail {
namespace {

struct Steps {
  i64 start, count, step = 1;
};

bool is_items(const Type& x, int axis) { return axis == 0 && x.coord_set != nullptr; }

i64 size_along(const Type& x, int axis) {
  return is_items(x, axis) ? x.coord_set->layout().items() : x.shape[axis];
}

i64 within(std::string_view op, const Type& x, int axis, i64 index) {
  const i64 size = size_along(x, axis);
  if (index < -size || index >= size) {
    fail(op, "the index ", index, " is out of range for ", size,
         is_items(x, axis) ? " items" : str(" entries of axis ", axis));
  }
  return index < 0 ? index + size : index;
}

Steps steps_of(std::string_view op, const Slice& slice, i64 size) {
  if (slice.step == 0) fail(op, "a slice's step must not be 0");
  const i64 step = std::clamp(slice.step, -size - 1, size + 1);
  const i64 low = step > 0 ? 0 : -1, high = size + low;
  const auto bound = [&](const std::optional<i64>& given, i64 otherwise) {
    return given ? std::clamp(*given < 0 ? *given + size : *given, low, high) : otherwise;
  };
  const i64 start = bound(slice.start, step > 0 ? low : high),
            stop = bound(slice.stop, step > 0 ? high : low);
  return {start, ceil_div(std::max<i64>(step > 0 ? stop - start : start - stop, 0), std::abs(step)),
          step};
}

/// Selects the given indices of axis 0. The caller has checked their range.
RulePtr listed(std::string_view op, const Type& x, const std::vector<i64>& entries) {
  if (x.coord_set != nullptr) {
    const Selection picked = select_items(*x.coord_set, entries);
    return picked_rows(op, x, moved_to(x, *picked.coord_set), picked.sources);
  }
  check_rows(op, x.shape[0]);
  const BufferPtr table =
      runtime::upload(x.device, std::vector<int>(entries.begin(), entries.end()));
  return picked_rows(op, x, shaped(x, x.shape.with(0, std::ssize(entries))),
                     ir::table_relation(table, false));
}

RulePtr stepped(std::string_view op, const Type& x, int axis, Steps steps, bool keep_axis = true) {
  if (is_items(x, axis)) {
    std::vector<i64> items(steps.count);
    for (i64 i = 0; i < steps.count; ++i) items[i] = steps.start + i * steps.step;
    return listed(op, x, items);
  }
  View view = whole_view(x.shape);
  view[axis] = {axis, {steps.count, steps.count > 1 ? steps.step : 1}, steps.start};
  const Shape shape = keep_axis ? x.shape.with(axis, steps.count)
                                : x.shape.slice(0, axis).join(x.shape.slice(axis + 1));
  return rule(op, shaped(x, shape), [=](Values in) { return lower_view(in[0], x, view, op); });
}

std::vector<TermPtr> pieces(std::string_view op, const Arg& x, int axis,
                            const std::vector<i64>& sizes) {
  std::vector<TermPtr> terms;
  i64 start = 0;
  for (const i64 size : sizes) {
    terms.push_back(apply_rule(stepped(op, x.type, axis, {start, size}), {&x, 1}));
    start += size;
  }
  return terms;
}

}  // namespace

void Subscript::read(const TermPtr& term) {
  const Tensor tensor(term);
  const int rank = tensor.shape().rank();
  if (is_floating(tensor.dtype()) || rank > 1 || (rank == 0 && tensor.dtype() == boolean)) {
    fail("index", "a tensor of indices is an integer, or integers or booleans along one axis, not ",
         tensor.dtype(), " ", tensor.shape());
  }
  form = rank == 0 ? Form::one : tensor.dtype() == boolean ? Form::mask : Form::list;
  values = tensor.to_vector<i64>();
}

RulePtr rules::index(const Type& x, const Subscript& which) {
  constexpr std::string_view kOp = "index";
  const i64 size = size_along(x, axis_of(kOp, x, 0));
  std::vector<i64> entries;
  switch (which.form) {
    case Subscript::Form::one:
      return stepped(kOp, x, 0, {within(kOp, x, 0, which.values[0]), 1}, false);
    case Subscript::Form::slice: return stepped(kOp, x, 0, steps_of(kOp, which.slice, size));
    case Subscript::Form::list:
      for (const i64 index : which.values) entries.push_back(within(kOp, x, 0, index));
      break;
    case Subscript::Form::mask:
      if (std::ssize(which.values) != size) {
        fail(kOp, "the mask has the length ", which.values.size(), ", but there are ", size,
             x.coord_set != nullptr ? " items; prune masks rows" : " entries");
      }
      for (i64 entry = 0; entry < size; ++entry) {
        if (which.values[entry] != 0) entries.push_back(entry);
      }
  }
  return listed(kOp, x, entries);
}

RulePtr rules::slice(const Type& x, int dim, const Slice& range) {
  const int axis = axis_of("slice", x, dim);
  return stepped("slice", x, axis, steps_of("slice", range, size_along(x, axis)));
}

RulePtr rules::select(const Type& x, int dim, i64 index) {
  const int axis = axis_of("select", x, dim);
  return stepped("select", x, axis, {within("select", x, axis, index), 1}, false);
}

std::vector<TermPtr> unbind(const Arg& x, int dim) {
  const int axis = axis_of("unbind", x.type, dim);
  std::vector<TermPtr> terms(size_along(x.type, axis));
  for (i64 index = 0; index < std::ssize(terms); ++index) {
    terms[index] = apply_rule(stepped("unbind", x.type, axis, {index, 1}, false), {&x, 1});
  }
  return terms;
}

std::vector<TermPtr> chunk(const Arg& x, i64 count, int dim) {
  const int axis = axis_of("chunk", x.type, dim);
  if (count < 1 || count > CoordinateSet::kMaxItems) {
    fail("chunk", "the number of pieces, ", count, ", must be from 1 to ",
         CoordinateSet::kMaxItems);
  }
  const i64 size = size_along(x.type, axis), each = ceil_div(size, count);
  std::vector<i64> sizes(count);
  for (i64 piece = 0; piece < count; ++piece)
    sizes[piece] = std::clamp<i64>(size - piece * each, 0, each);
  return pieces("chunk", x, axis, sizes);
}

std::vector<TermPtr> split(const Arg& x, const Dims& sizes, int dim) {
  const int axis = axis_of("split", x.type, dim);
  i64 left = size_along(x.type, axis);
  for (const i64 size : sizes.values()) left = size < 0 || size > left ? -1 : left - size;
  if (left != 0) {
    fail("split", "the sizes [", join(sizes.values()), "] do not add up to the ",
         size_along(x.type, axis), " of axis ", dim);
  }
  return pieces("split", x, axis, sizes.values());
}

}  // namespace espalier::detail
