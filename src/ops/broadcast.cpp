// Dense tensors broadcast by NumPy's rules. If any operand is sparse or marked `per_row` or
// `per_batch`, every operand is split into an optional leading axis, over rows or items, and the
// shape of one row. The row shapes then broadcast by NumPy's rules.
#include "ops/broadcast.hpp"

#include "espalier/ops/broadcast.hpp"
#include "ops/rule.hpp"

namespace espalier::detail {
namespace {

std::string describe(const Type& type) {
  if (type.coord_set != nullptr)
    return str("[items, channels…] = ", type.shape.with(0, type.coord_set->layout().items()));
  return to_string(type.shape);
}

/// Whether an operand's first axis counts rows or items, given a result of `rank` that has rows.
bool leads(const Type& operand, int rank) {
  return has_rows(operand) || operand.shape.rank() == rank;
}

void check_lead(std::string_view op, const Type& operand, const Type& result) {
  const i64 size = operand.shape[0];
  if (result.coord_set == nullptr) {
    if (operand.role != result.role) {
      fail(op, "the shapes ", result.shape, " and ", operand.shape,
           " must both be marked per_row, or both per_batch, or first meet a sparse operand");
    }
    if (size != result.shape[0])
      fail(op, "the marked shapes ", result.shape, " and ", operand.shape,
           " differ in their first axis");
  } else if (operand.role == Role::per_row) {
    if (size == result.shape[0]) return;
    fail(op, "the per_row operand has the shape ", operand.shape, ", but there are ",
         result.shape[0], " rows");
  } else if (size != result.coord_set->layout().items() && size != 1) {
    fail(op, "the ", operand.role == Role::per_batch ? "per_batch " : "", "shape ", operand.shape,
         " does not broadcast against ", describe(result),
         size == result.shape[0] ? "; mark it per_row if it has a row for each row" : "");
  }
}

void add_operand(std::string_view op, const Type& operand, int rank, Type& result) {
  const bool rowed = has_rows(result), leading = rowed && leads(operand, rank);
  if (leading && operand.coord_set == nullptr) check_lead(op, operand, result);
  // Fast path: most operands already have the result's channels, so the shape does not change.
  const int own = operand.shape.rank() - int(leading), theirs = result.shape.rank() - int(rowed);
  const bool fits = !rowed || has_rows(operand) || operand.shape.rank() <= rank;
  bool same = fits && own <= theirs;
  for (int axis = -own; same && axis < 0; ++axis) same = operand.shape[axis] == result.shape[axis];
  if (same) return;

  const auto row = broadcast_shapes(result.shape.slice(rowed), operand.shape.slice(leading));
  if (!row || !fits)
    fail(op, "the shape ", describe(operand), " does not broadcast against ", describe(result));
  result.shape = result.shape.slice(0, rowed).join(*row);
}

}  // namespace

namespace {

RulePtr marked(std::string_view op, const Type& x, Role role) {
  if (x.shape.rank() == 0) fail(op, "the operand needs a first axis, but its shape is []");
  Type result = x;
  result.role = role;
  return retyped(op, result);
}

}  // namespace

RulePtr rules::per_row(const Type& tensor) { return marked("per_row", tensor, Role::per_row); }

RulePtr rules::per_batch(const Type& tensor) {
  return marked("per_batch", tensor, Role::per_batch);
}

std::optional<Shape> broadcast_shapes(const Shape& a, const Shape& b) {
  if (a.rank() < b.rank()) return broadcast_shapes(b, a);
  Shape result = a;
  for (int axis = -b.rank(); axis < 0; ++axis) {
    if (b[axis] == 1 || b[axis] == a[axis]) continue;
    if (a[axis] != 1) return std::nullopt;
    result = result.with(axis, b[axis]);
  }
  return result;
}

Type broadcast_types(std::string_view op, std::span<const Type* const> operands) {
  const auto standing = [](const Type& type) {
    return type.role == Role::scalar ? 0 : type.coord_set != nullptr ? 3 : has_rows(type) ? 2 : 1;
  };
  const Type* dominant = operands.front();
  int rank = 0;
  for (const Type* operand : operands) {
    if (standing(*operand) > standing(*dominant)) dominant = operand;
    if (standing(*operand) >= 2) rank = std::max(rank, operand->shape.rank());
  }
  Type result = *dominant;
  for (const Type* operand : operands) {
    if (operand == dominant || operand->role == Role::scalar) continue;
    if (operand->device != result.device) {
      fail(op, "operands must be on one device, but are on ", result.device, " and ",
           operand->device);
    }
    if (operand->coord_set != nullptr && operand->coord_set != result.coord_set) {
      result.coord_set = &common_coord_set(op, *result.coord_set, *operand->coord_set);
    }
    add_operand(op, *operand, rank, result);
  }
  check_width(op, result, row_width(result));
  return result;
}

ir::AffineMap broadcast_dims(const Shape& from, const Shape& to) {
  ir::AffineMap affine{std::vector<ir::Dim>(to.size())};
  i64 stride = 1;
  for (int back = 1; back <= to.rank(); ++back) {
    const i64 size = back <= from.rank() ? from[-back] : 1;
    affine.dims[to.rank() - back] = {to[-back], size == to[-back] ? stride : 0};
    stride *= size;
  }
  return affine;
}

namespace {

/// Builds the Gather that broadcasts `value`. `alike` means that the operand needs no expansion
/// from items to rows.
Value spread(const Type& operand, Value value, const Type& result, bool alike) {
  const Shape &from = operand.shape, &to = result.shape;
  if (to.numel() == 0) return ir::tracked_as(ir::input(nullptr, operand.dtype, 0), {&value, 1});

  if (!has_rows(result)) {
    const i64 width = row_width(result), rows = to.numel() / width;
    if (from.numel() == 1)
      return ir::gather(std::move(value), rows, {ir::single_relation(), width, 1});
    const Shape outer = from.slice(0, from.rank() - 1);
    ir::RelationPtr relation;
    if (outer.numel() == 1) {
      relation = ir::single_relation();
    } else if (outer.numel() != rows) {
      relation =
          ir::affine_relation(broadcast_dims(outer, to.slice(0, to.rank() - 1)).simplified());
    }
    return ir::gather(std::move(value), rows, {std::move(relation), width, from[-1]});
  }

  const bool leading = leads(operand, to.rank());
  const i64 width = row_width(result),
            source_width = leading ? from.slice(1).numel() : from.numel();
  ir::Gather how{nullptr, width, source_width};
  if (source_width != width && source_width != 1)
    how.columns = broadcast_dims(from.slice(leading), to.slice(1));
  if (!leading || (!alike && from[0] != result.coord_set->layout().items())) {
    how.rows = ir::single_relation();
  } else if (!alike) {
    how.rows = result.coord_set->layout().item_of_row();
  }
  return ir::gather(std::move(value), to[0], std::move(how));
}

}  // namespace

void broadcast(Arg& operand, const Type& result) {
  const Type& type = operand.type;
  const bool alike =
      result.coord_set == nullptr || type.coord_set != nullptr || type.role == Role::per_row;
  if (alike && type.shape.numel() == result.shape.numel()) return;
  operand.value = spread(type, std::move(operand.value), result, alike);
}

}  // namespace espalier::detail
