// The GEMM of two quantised operands, in integer arithmetic. With scales s and zero points z, Σ
// (x − zx) sx · (w − zw) sw = sx sw · (Σ (x − zx) w − zw Σ (x − zx)). Both sums on the right are
// GatherGemms, and symmetric weights need only the first.
#include <algorithm>
#include <bit>
#include <limits>
#include <optional>

#include "espalier/core/formula_compiler.hpp"
#include "ir/builders.hpp"
#include "passes/passes.hpp"
#include "runtime/devices.hpp"

namespace espalier::detail::passes {

constexpr ScalarOp dequantize =
    as_mark(internal_op("dequantize", Typing::floating, [](auto x, auto scale, auto zero) {
      return primitive::infix("*")(primitive::infix("-")(x, zero), scale);
    }));

namespace {

struct QuantizedOperand {
  Value integers;
  /// Each of these is a scalar, or a value with one element for each row.
  Source scale, zero;

  /// The most that an integer can differ from its zero point.
  i64 reach() const {
    const i64 below = zero.scalar.integer + (integers->dtype == int8 ? 128 : 0);
    return zero.value ? 255 : std::max(below, 255 - below);
  }
};

/// Splits `x` into integers, scale and zero point, if it is quantised per tensor or per row of
/// `width`.
std::optional<QuantizedOperand> quantized_operand(const Value& x, i64 width) {
  const ir::Map* node = x->as<ir::Map>();
  if (node == nullptr || node->op != &dequantize) return std::nullopt;
  const auto parameter = [&](int i) -> std::optional<Source> {
    const Value& given = x->operands[i];
    if (!given) return std::bit_cast<float>(static_cast<std::uint32_t>(node->scalars[i]));
    if (width == 1) return given;
    const ir::Gather* spread = given->as<ir::Gather>();
    const bool by_row = spread != nullptr && !spread->rows && spread->width == width;
    const Value column = by_row ? operand_of(*given, 0) : nullptr;
    return column ? std::optional<Source>(column) : std::nullopt;
  };
  const std::optional<Source> scale = parameter(1), zero = parameter(2);
  if (!scale || !zero) return std::nullopt;
  return QuantizedOperand{x->operands[0], *scale, *zero};
}

/// Returns `size` int8 ones. They are cached on a stored weight, so that they are packed only once.
Value ones_beside(const Value& weight, i64 size) {
  const ir::Input* stored = weight->as<ir::Input>();
  if (stored == nullptr || stored->buffer->may_change()) return ir::constant(1, int8, size);
  const auto fill = [&] {
    return runtime::upload(stored->buffer->device, std::vector<std::int8_t>(size, 1));
  };
  return ir::input(stored->buffer->repacked.get({"ones", size}, fill), int8, size);
}

}  // namespace

Value int8_gemm(const Gemm& gemm) {
  const Value &x = gemm.source, &weight = gemm.weight;
  if (x->as<ir::Map>() == nullptr || x->as<ir::Map>()->op != &dequantize) return nullptr;
  const std::string_view op = gemm.label;
  const i64 rows = gemm.rows;
  ir::GatherGemm how = gemm.how;
  const i64 terms = weight->size / how.width, size = rows * how.width;
  const auto source = quantized_operand(x, how.source_width), w = quantized_operand(weight, terms);
  // The GEMM sums over the source's channels, so they must all have the same scale.
  if (!source || !w || source->scale.value) return nullptr;
  // A depthwise convolution has no dot product for integer instructions to speed up.
  if (how.groups > 1 && how.groups == how.source_width) return nullptr;
  if (terms > std::numeric_limits<int>::max() / (source->reach() * w->reach())) return nullptr;

  const auto on_sums = [&](const ScalarOp& step, Source a, Source b) {
    return ir::map(step, {int32, int32, size}, std::move(a), std::move(b));
  };
  const auto by_column = [&](const Source& given) {
    return given.value ? Source(ir::in_every_row(given.value, rows, how.width)) : given;
  };
  how.source_zero = static_cast<int>(source->zero.scalar.integer);
  Value sums = ir::gather_gemm(source->integers, w->integers, rows, int32, how, op);

  const i64 middle = w->integers->dtype == uint8 ? 128 : 0;
  if (w->zero.value || w->zero.scalar.integer != middle) {
    ir::GatherGemm each_group = how;
    each_group.width = how.groups;
    const Value totals =
        ir::gather_gemm(source->integers, ones_beside(w->integers, how.groups * terms), rows, int32,
                        each_group, op);
    const Value spread = ir::along_rows(totals, totals->size, how.width / how.groups);
    const Source shift = w->zero.value
                             ? on_sums(scalar_ops::sub, ir::whole(middle), by_column(w->zero))
                             : ir::whole(middle - w->zero.scalar.integer);
    // The narrow GEMM comes first, so that the scheduler materialises it and not the wide one.
    sums = on_sums(scalar_ops::add, on_sums(scalar_ops::mul, spread, shift), sums);
  }
  const Source scale = w->scale.value
                           ? ir::apply(scalar_ops::mul, size, by_column(w->scale), source->scale)
                           : Source(w->scale.scalar.real * source->scale.scalar.real);
  return ir::apply(scalar_ops::mul, size, sums, scale);
}

}  // namespace espalier::detail::passes
