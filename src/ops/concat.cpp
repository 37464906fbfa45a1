#include "espalier/ops/concat.hpp"

#include "codegen/fusion.hpp"
#include "coords/selection.hpp"
#include "espalier/core/formula_compiler.hpp"
#include "espalier/ops/activations.hpp"
#include "ops/lower_view.hpp"
#include "ops/moves.hpp"
#include "ops/rule.hpp"

namespace espalier::detail {
namespace {

/// Merges two values, one of which is a padding zero. An addition would lose the sign of -0.
constexpr ScalarOp kEither = internal_op(
    "either", Typing::same, [](auto x, auto y) { return primitive::call("bit_or", 1)(x, y); },
    [](auto, auto) {
      return std::tuple{1, 1};
    });

struct Piece {
  Type type;
  Value value;
};

/// Concatenates by padding each half with zeros to the full size and merging the two. In a balanced
/// tree, a kernel that grows too large needs to materialise only a subtree.
Piece joined(std::string_view op, std::span<const Piece> pieces, int axis) {
  if (pieces.size() == 1) return pieces.front();
  const Piece left = joined(op, pieces.first(pieces.size() / 2), axis);
  const Piece right = joined(op, pieces.subspan(pieces.size() / 2), axis);
  const i64 middle = left.type.shape[axis], total = middle + right.type.shape[axis];
  const auto padded = [&](const Piece& piece, i64 first, i64 last) {
    View view = whole_view(piece.type.shape);
    view[axis] = {axis, {total, 1, first, last}, -first};
    return lower_view(piece.value, piece.type, view, {});
  };
  const Type type = shaped(left.type, left.type.shape.with(axis, total));
  return {type, ir::map(kEither, {type.dtype, type.dtype, type.shape.numel(), op},
                        padded(left, 0, middle), padded(right, middle, total))};
}

/// Whether to copy the pieces into place, and not to read them in a fused kernel. That kernel's
/// text would depend on their number, and on the lengths of vectors.
bool is_copied(std::span<const Piece> pieces, int axis) {
  constexpr std::size_t kMostFused = 8;
  const auto is_long_vector = [](const Piece& piece) {
    return piece.type.shape.rank() == 1 && piece.value->size > codegen::kLargestFixedExtent;
  };
  const auto is_stored = [](const Piece& piece) { return piece.value->as<ir::Input>() != nullptr; };
  const bool collates = axis == 0 && pieces.size() > 2 && std::ranges::all_of(pieces, is_stored);
  return collates || pieces.size() > kMostFused ||
         (pieces.size() > 1 && std::ranges::any_of(pieces, is_long_vector));
}

Value copied_together(std::string_view op, std::span<const Piece> pieces, int axis) {
  const Type& first = pieces.front().type;
  const i64 rows = first.shape.slice(0, axis).numel();
  std::vector<Value> parts;
  for (const Piece& piece : pieces) parts.push_back(piece.value);
  return join_parts(std::move(parts), rows,
                    first.shape.rank() > 1 && axis < first.shape.rank() - 1 ? first.shape[-1] : 1,
                    first.device, op);
}

CoordSetPtr coord_set_of_parts(std::string_view op, const std::vector<Type>& parts, int axis,
                               bool spatial) {
  if (axis > 0) {
    const CoordSet* common = parts.front().coord_set;
    for (const Type& part : parts) common = &common_coord_set(op, *common, *part.coord_set);
    return common->shared_from_this();
  }
  std::vector<CoordSetPtr> coord_sets;
  coord_sets.reserve(parts.size());
  for (const Type& part : parts) {
    coord_sets.push_back(spatial ? part.coord_set->shared_from_this() : part.coord_set->flat());
  }
  return concatenate(coord_sets);
}

}  // namespace

RulePtr rules::join(Join how, const std::vector<const Type*>& given, int dim, bool spatial) {
  const bool stacks = how == Join::stack;
  const std::string_view op = stacks ? "stack" : "cat";
  if (given.empty()) fail(op, "there is nothing to join");
  const Type& first = *given.front();
  const int axis = axis_of(op, first.shape, dim, first.shape.rank() + int(stacks));
  if (stacks && axis == 0 && first.coord_set != nullptr)
    fail(op, "axis 0 is the items, which cat appends");

  std::vector<Type> parts;
  for (const Type* part : given) {
    check_device(op, "a part", *part, first);
    const Shape& shape = part->shape;
    // Row counts are checked by `common_coord_set`, whose error says how they differ.
    bool fits = shape.rank() == first.shape.rank();
    for (int other = first.coord_set != nullptr ? 1 : 0; fits && other < shape.rank(); ++other) {
      fits = shape[other] == first.shape[other] || (other == axis && !stacks);
    }
    if (!fits)
      fail(op, "the shapes ", first.shape, " and ", shape,
           stacks ? " differ" : str(" differ outside axis ", dim));
    parts.push_back(
        shaped(*part, stacks ? shape.slice(0, axis).join({1}).join(shape.slice(axis)) : shape));
  }

  const CoordSetPtr coord_set =
      first.coord_set != nullptr ? coord_set_of_parts(op, parts, axis, spatial) : nullptr;
  Type result{parts.front().shape.with(axis, 0), coord_set.get(), first.device, first.dtype};
  for (const Type& part : parts) {
    result.shape = result.shape.with(axis, result.shape[axis] + part.shape[axis]);
    result.dtype = promote(result.dtype, part.dtype);
  }
  return rule(op, result, [=](Values in) {
    std::vector<Piece> pieces;
    for (std::size_t i = 0; i < in.size(); ++i) {
      if (in[i]->size == 0) continue;
      pieces.push_back({parts[i], converted(in[i], result.dtype)});
      pieces.back().type.dtype = result.dtype;
    }
    return is_copied(pieces, axis) ? copied_together(op, pieces, axis)
                                   : joined(op, pieces, axis).value;
  });
}

TermPtr join_terms(Join how, const std::vector<Arg>& parts, int dim, bool spatial) {
  std::vector<const Type*> types(parts.size());
  for (std::size_t i = 0; i < parts.size(); ++i) types[i] = &parts[i].type;
  return apply_rule(rules::join(how, types, dim, spatial), parts);
}

}  // namespace espalier::detail
