#include "ir/builders.hpp"
#include "passes/passes.hpp"

namespace espalier::detail::passes {

Value conv_over_children(const Value& x, i64 rows, i64 children, i64 width,
                         const std::function<ChildMaps(const ir::Relation&, i64)>& maps_of) {
  constexpr i64 kNarrowest = 32;
  if (ir::is_tracked(x)) return nullptr;
  const ir::Map* sum = x->as<ir::Map>();
  const bool adds = sum != nullptr && sum->op->id == scalar_ops::add.id && !sum->rounds;
  const Value first = adds ? operand_of(*x, 0) : nullptr,
              second = adds ? operand_of(*x, 1) : nullptr;
  const bool biased = first && second;
  const ir::Node& conv = biased ? *first : *x;
  const ir::GatherGemm* whole = conv.as<ir::GatherGemm>();
  if (whole == nullptr || !whole->rows || whole->rows->kind != ir::Relation::Kind::table ||
      whole->groups > 1 || whole->width != children * width || width < kNarrowest) {
    return nullptr;
  }
  const ir::Gather* bias = biased ? second->as<ir::Gather>() : nullptr;
  if (biased && (bias == nullptr || bias->rows != ir::single_relation() ||
                 !bias->columns.dims.empty() || bias->source_width != whole->width)) {
    return nullptr;
  }

  // A node that remembers its value has no operands, and is cheaper to read than to compute.
  const Value source = operand_of(conv, 0), weight = operand_of(conv, 1),
              biases = biased ? operand_of(*second, 0) : nullptr;
  if (!source || !weight || (biased && !biases)) return nullptr;

  const ChildMaps maps = maps_of(*whole->rows, conv.size / whole->width);
  Value result = ir::gather_gemm(source, weight, rows, conv.dtype,
                                 {maps.taps, width, whole->source_width, 1, children}, conv.label);
  if (!biased) return result;
  return ir::map(scalar_ops::add, {float32, x->dtype, result->size, x->label}, result,
                 ir::take_rows(biases, maps.numbers, rows, width));
}

}  // namespace espalier::detail::passes
