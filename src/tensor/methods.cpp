#include "espalier/expr/methods.hpp"

#include <algorithm>

#include "autograd/tape/grad_fns.hpp"
#include "autograd/tape/replay.hpp"
#include "coords/coord_set.hpp"
#include "core/text.hpp"
#include "runtime/copies.hpp"
#include "runtime/devices.hpp"
#include "tensor/stored.hpp"

namespace espalier::detail {

Shape shape_of(const Type& type, bool spatial) {
  if (type.coord_set == nullptr) return type.shape;
  const i64 items = type.coord_set->layout().items();
  if (!spatial) return type.shape.with(0, items);
  const Int3 extent = type.coord_set->voxels().extent();
  return Shape{items, extent.x, extent.y, extent.z}.join(type.shape.slice(1));
}

const std::vector<i64>& offsets_of(const CoordSet& coord_set) {
  return coord_set.layout().offsets();
}

std::vector<i64> lengths_of(const CoordSet& coord_set) { return coord_set.layout().lengths(); }

std::vector<RowRange> layout_of(const CoordSet& coord_set) {
  const std::vector<i64>& offsets = offsets_of(coord_set);
  std::vector<RowRange> ranges(offsets.size() - 1);
  for (std::size_t item = 0; item < ranges.size(); ++item) {
    ranges[item] = {offsets[item], offsets[item + 1]};
  }
  return ranges;
}

std::array<i64, 2> length_range_of(const CoordSet& coord_set) {
  const std::vector<i64> lengths = lengths_of(coord_set);
  if (lengths.empty()) return {0, 0};
  const auto [least, most] = std::ranges::minmax(lengths);
  return {least, most};
}

TermPtr starts_of(const CoordSet& coord_set) {
  const Layout& layout = coord_set.layout();
  return stored_term({.shape = {layout.items() + 1}, .device = layout.device(), .dtype = int32},
                     runtime::frozen(layout.starts(), int32));
}

TermPtr batch_map_of(const CoordSet& coord_set) {
  const Layout& layout = coord_set.layout();
  return stored_term({.shape = {layout.rows()}, .device = layout.device(), .dtype = int32},
                     runtime::frozen(layout.item_of_row()->tables().sources, int32));
}

CoordinateSet coordinate_set_of(const CoordSet& coord_set) {
  return CoordinateSet(coord_set.shared_from_this());
}

TermPtr features_of(const Arg& operand) {
  Type type = operand.type;
  type.coord_set = nullptr;
  return make_term(type, operand.value);
}

void check_single(const Type& type) {
  if (type.shape.numel() != 1)
    fail("item", "the tensor must have one element, but its shape is ", type.shape);
}

TermPtr clone(const Arg& operand) {
  const ir::Node& x = *operand.value;
  return evaluate({operand.type,
                   ir::map(scalar_ops::copy, {x.dtype, x.dtype, x.size, "clone"}, operand.value)});
}

TermPtr move_to(const Arg& operand, Device device) {
  TermPtr here = evaluate(operand);
  if (device == here->type.device) return here;
  const CoordSetPtr coord_set = here->coord_set ? here->coord_set->to(device) : nullptr;
  Type type = here->type;
  type.device = device;
  type.coord_set = coord_set.get();
  const auto copy = [](const Value& x, Device to) {
    return ir::input(runtime::copy_to(to, *x->as<ir::Input>()->buffer, x->size * size_of(x->dtype)),
                     x->dtype, x->size);
  };
  const BufferPtr read = Replay::read(buffer_of(*here), type.dtype);
  const Value there = copy(ir::input(read, type.dtype, here->value->size), device);
  if (!ir::is_tracked(here->value)) return make_term(type, there);
  const auto back = [=, source = here->value, home = here->type.device](const Value& gradient) {
    return std::vector<Opaque::Flow>{{source, copy(gradient, home)}};
  };
  return make_term(type, with_derivative(there, back));
}

}  // namespace espalier::detail
