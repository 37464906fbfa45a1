#include "autograd/elements.hpp"

#include "espalier/ops/arithmetic.hpp"
#include "ops/checks.hpp"
#include "ops/moves.hpp"

namespace espalier::detail {
namespace {

Value of_places(const ScalarOp& op, const Value& places, Source other) {
  return ir::map(op, {int64, int64, places->size}, places, std::move(other));
}

Value mapped_places(const ir::AffineMap& map, const Value& places) {
  Value result = constant(map.offset, int64, places->size);
  i64 inner = map.size();
  for (const ir::Dim& dim : map.dims) {
    inner /= dim.size;
    if (dim.stride == 0) continue;
    const Value along =
        of_places(scalar_ops::remainder, of_places(scalar_ops::floor_divide, places, whole(inner)),
                  whole(dim.size));
    result =
        of_places(scalar_ops::add, result, of_places(scalar_ops::mul, along, whole(dim.stride)));
  }
  return result;
}

Value gathered_places(const ir::Gather& node, const Value& places) {
  Value row = of_places(scalar_ops::floor_divide, places, whole(node.width));
  if (node.rows) {
    const bool single = node.rows->kind == ir::Relation::Kind::single;
    row = mapped_places(single ? ir::AffineMap{} : node.rows->affine, row);
  }
  const ir::AffineMap same{{{node.width, i64{node.source_width > 1}}}};
  return of_places(scalar_ops::add, of_places(scalar_ops::mul, row, whole(node.source_width)),
                   mapped_places(node.columns.dims.empty() ? same : node.columns,
                                 of_places(scalar_ops::remainder, places, whole(node.width))));
}

}  // namespace

bool is_traceable(const ir::Node::Payload& node) {
  if (const auto* gather = std::get_if<ir::Gather>(&node)) {
    using Kind = ir::Relation::Kind;
    const ir::RelationPtr& rows = gather->rows;
    return !gather->columns.bounded() && (!rows || rows->kind == Kind::single ||
                                          (rows->kind == Kind::affine && !rows->affine.bounded()));
  }
  if (const auto* reduce = std::get_if<ir::Reduce>(&node)) return !reduce->rows && reduce->is_sum();
  return std::holds_alternative<ir::Map>(node);
}

Value operand_places(const ir::Node::Payload& node, const Value& places) {
  if (const auto* gather = std::get_if<ir::Gather>(&node)) return gathered_places(*gather, places);
  const auto* reduce = std::get_if<ir::Reduce>(&node);
  if (reduce == nullptr) return places;
  const i64 rows = places->size, width = reduce->source_width;
  return of_places(scalar_ops::add,
                   along_rows(of_places(scalar_ops::mul, places, whole(width)), rows, width),
                   in_every_row(ir::positions(width), rows, width));
}

Value narrow_places(const Value& places, i64 size) {
  if (std::max(size, places->size) > kMaxRows) {
    fail("backward", "attention's bias needs a value of ", std::max(size, places->size),
         " elements, which is more than the limit of ", kMaxRows);
  }
  return converted(places, int32);
}

Value elements_at(const Value& x, const Value& places) {
  if (const ir::Input* given = x->as<ir::Input>(); given != nullptr && !given->buffer)
    return places;
  if (x->size <= places->size || !is_traceable(x->payload))
    return take_listed(x, narrow_places(places, x->size), 1, ir::Readers::many, "take");
  const Value below = operand_places(x->payload, places);
  std::vector<Value> operands;
  for (const Value& operand : x->operands)
    operands.push_back(operand ? elements_at(operand, below) : nullptr);
  if (x->as<ir::Gather>() != nullptr) return operands.front();
  return ir::rebuilt(x->payload, x->dtype, places->size, x->label, operands);
}

}  // namespace espalier::detail
