#include "autograd/products.hpp"

#include <algorithm>

#include "coords/transposes.hpp"
#include "ops/fold.hpp"

namespace espalier::detail {
namespace {

/// Chooses the split-K factor for a sum over `rows`. It depends only on the shapes and the kind of
/// device, so the result's bits do not depend on the number of threads. A large weight has enough
/// tiles to keep a device busy with few splits.
i64 k_splits_for(i64 rows, i64 weights, Device device) {
  constexpr i64 kMinRowsPerSplit = 512, kMostPartialSums = 1 << 22;
  const i64 most = std::min(kMostPartialSums / weights, i64{device.is_cuda() ? 256 : 64});
  return i64(std::bit_floor(u64(std::max<i64>(std::min(rows / kMinRowsPerSplit, most), 1))));
}

}  // namespace

Value source_gradient(const ir::GatherGemm& node, const Value& weight, const Value& gradient,
                      i64 source_size, DType dtype) {
  const i64 rows = gradient->size / node.width, source_rows = source_size / node.source_width;
  ir::GatherGemm back{node.rows, node.source_width, node.width, node.groups};
  back.transposed = true;
  back.mirrored = node.rows && node.rows->symmetric;
  if (node.rows && !back.mirrored) back.rows = transposed_taps(*node.rows, rows, source_rows);
  return ir::gather_gemm(gradient, weight, source_rows, dtype, back,
                         node.rows ? "conv_backward" : "linear_backward");
}

Value weight_gradient(const ir::GatherGemm& node, const Value& source, const Value& gradient,
                      Device device) {
  const ir::WeightGrad how{{node.rows, node.width, node.source_width, node.groups},
                           gradient->size / node.width};
  if (how.width() > kMaxWidth) {
    fail("backward", "a weight of ", how.width(), " elements is more than the limit of ",
         kMaxWidth);
  }
  const i64 k_splits = k_splits_for(how.count, how.width(), device);
  const Value partial = ir::weight_grad(source, gradient, k_splits, how, "weight_gradient");
  const i64 width = node.depthwise() ? node.width : node.source_width / node.groups,
            rows = how.width() / width;
  return folded(partial, rows,
                second_stage({{{rows, 1}, {k_splits, rows}}}, k_splits, how.count, how.width()),
                width, Reduction::sum, "reduce");
}

}  // namespace espalier::detail
