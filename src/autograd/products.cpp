#include "autograd/products.hpp"

#include "coords/transposes.hpp"
#include "ops/product.hpp"

namespace espalier::detail {
namespace {

/// The GEMM that carries a gradient back through `node`. It reads the same weight.
ir::GatherGemm transpose_of(const ir::GatherGemm& node, i64 rows, i64 source_rows) {
  ir::GatherGemm back{node.rows, node.source_width, node.width, node.groups};
  back.transposed = !node.transposed;
  back.taps_last = node.taps_last;
  back.mirrored = node.rows && node.rows->symmetric;
  if (node.on_grid()) {
    back.rows = ir::grid_relation(node.rows->grid.transposed());
  } else if (node.rows && !back.mirrored) {
    back.rows = transposed_taps(*node.rows, rows, source_rows);
  }
  return back;
}

}  // namespace

Value source_gradient(const ir::GatherGemm& node, const Value& weight, const Value& gradient,
                      i64 source_size, DType dtype) {
  const i64 rows = gradient->size / node.width, source_rows = source_size / node.source_width;
  return ir::gather_gemm(gradient, weight, source_rows, dtype,
                         transpose_of(node, rows, source_rows),
                         node.rows ? "conv_backward" : "linear_backward");
}

Value gradient_of_weight(const ir::GatherGemm& node, const Value& source, const Value& gradient,
                         Device device) {
  // A transposed GEMM's weight belongs to its transpose, whose source and gradient are exchanged.
  if (node.transposed) {
    return gradient_of_weight(
        transpose_of(node, gradient->size / node.width, source->size / node.source_width),
        /*source=*/gradient, /*gradient=*/source, device);
  }
  Value sums = weight_gradient(node, source, gradient, device);
  const i64 taps = node.taps(), inputs = node.source_width / node.groups;
  if (!node.taps_last) return sums;
  return ir::gather(std::move(sums), node.width,
                    {nullptr, taps * inputs, taps * inputs, {{{inputs, 1}, {taps, inputs}}}});
}

}  // namespace espalier::detail
