#include "ops/product.hpp"

#include "autograd/tape/replay.hpp"
#include "coords/neighbors.hpp"
#include "coords/pairs.hpp"
#include "espalier/core/config.hpp"
#include "espalier/expr/fused.hpp"
#include "ops/fold.hpp"
#include "passes/passes.hpp"
#include "runtime/devices.hpp"
#include "runtime/stowed_weight.hpp"
#include "templates/gemm.hpp"
#include "templates/gpu_cost.hpp"

namespace espalier::detail {
namespace {

/// Checks a weight whose input channels differ from the input's. Only a grouped convolution may.
void check_groups(std::string_view op, i64 channels, const Shape& weight) {
  const i64 each = weight[-1];
  const auto refuse = [&](const auto&... reason) {
    // PyTorch keeps the input channels on axis 1 of a weight, and spconv 1 on axis -2.
    const bool foreign = weight.rank() > 2 && (weight[1] == channels || weight[-2] == channels);
    fail(op, "weight expects ", each, " channels, input has ", channels, reason...,
         " (the weight's shape is ", weight, ")",
         foreign ? "; if it is not [Co, Kx, Ky, Kz, Ci], import_weight converts it" : "");
  };
  if (weight.rank() == 2 || each == 0 || channels < each || channels % each != 0) refuse();
  if (weight[0] % (channels / each) != 0) {
    refuse("; that would make ", channels / each, " groups, which do not divide its ", weight[0],
           " output channels");
  }
}

/// Materialises the product for each pair of input and output rows in float32, and then sums the
/// pairs of each output row.
Value gather_and_scatter(std::string_view op, const Value& x, const Value& weight, i64 rows,
                         DType dtype, ir::GatherGemm how) {
  const Pairs pairs = pairs_of(op, *how.rows, rows);
  if (pairs.count == 0) return constant(0, dtype, rows * how.width);
  how.rows = pairs.sources;
  const Value terms = ir::gather_gemm(x, weight, pairs.count, float32, how, op);
  return converted(
      ir::reduce(terms, rows, {pairs.of_row.relation(), how.width, &scalar_ops::add, 0}, "scatter"),
      dtype);
}

bool takes_gather_scatter(const Value& x, const Value& weight, i64 rows, Device device,
                          ir::GatherGemm how) {
  // Gather-scatter has no derivative, and a depthwise convolution has no GEMM for it to batch.
  if (!how.rows || how.depthwise() || ir::is_tracked(x) || ir::is_tracked(weight)) return false;
  const ConvAlgorithm algorithm = config::conv_algorithm();
  if (algorithm != ConvAlgorithm::automatic || !device.is_cuda())
    return algorithm == ConvAlgorithm::gather_scatter;
  if (OneKernelWanted::is_active()) return false;
  const templates::Target target = runtime::target_of(device);
  how.tf32 = config::allow_tf32();
  const DType operands =
      x->dtype == weight->dtype ? templates::product_type(target, x->dtype) : float32;
  return templates::prefers_gather_scatter(target, how, operands, rows);
}

Value gemm_of(std::string_view op, const Value& x, Value weight, i64 rows, const Type& result,
              ir::GatherGemm how) {
  const DType dtype = result.dtype;
  if (Value rewritten = passes::rewrite_gemm({op, x, weight, rows, dtype, how})) return rewritten;
  weight = for_gemm(x, weight);
  if (takes_gather_scatter(x, weight, rows, result.device, how))
    return gather_and_scatter(op, x, weight, rows, dtype, std::move(how));
  return ir::gather_gemm(x, std::move(weight), rows, dtype, std::move(how), op);
}

/// Chooses the split-K factor for a sum over `rows`. It depends only on the shapes and the kind of
/// device, so the result's bits do not depend on the number of threads. A large weight has enough
/// tiles to keep a device busy with few splits.
i64 k_splits_for(i64 rows, i64 weights, Device device) {
  constexpr i64 kMinRowsPerSplit = 512, kMostPartialSums = 1 << 22;
  const i64 most = std::min(kMostPartialSums / weights, i64{device.is_cuda() ? 256 : 64});
  // On the CPU one block may take a whole weight of this size. Without a split, a single thread
  // would do all the work of a coarse scale, which has few rows. A least number of rows would make
  // a changing row count compile another kernel.
  constexpr i64 kMostInOneBlock = 1 << 19;
  const i64 least = device.is_cpu() && weights <= kMostInOneBlock ? 2 : 1;
  return i64(std::bit_floor(u64(std::max(std::min(rows / kMinRowsPerSplit, most), least))));
}

}  // namespace

Value for_gemm(const Value& x, const Value& weight) {
  // A backward pass and a checkpoint's second call must find the weight that was read, as it was.
  return ir::is_tracked(x) || Replay::is_active() ? weight : runtime::as_gemm_weight(weight);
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

Int3 kernel_of(std::string_view op, const Type& x, const Type& weight, Int3 dilation) {
  if (weight.shape.rank() != 5)
    fail(op, "the weight must be [Co, Kx, Ky, Kz, Ci / groups], but its shape is ", weight.shape);
  check_matrix(op, x);
  const auto size = [&](int axis) {
    return static_cast<int>(std::min(weight.shape[axis], kMaxWidth));
  };
  const Int3 kernel{size(1), size(2), size(3)};
  check_kernel(op, kernel, dilation);
  return kernel;
}

Type check_product(std::string_view op, const Type& x, const Type& weight, const Type& bias) {
  check_device(op, "the weight", weight, x);
  check_floating(op, "the input", x);
  check_floating(op, "the weight", weight);
  const i64 channels = channels_of(op, x);
  if (weight.shape[-1] != channels) check_groups(op, channels, weight.shape);

  if (channels > 0 && x.shape.numel() / channels > kMaxRows) {
    fail(op, "the input ", x.shape, " has more than the limit of ", kMaxRows, " rows");
  }
  Type result = x;
  result.shape = x.shape.with(-1, weight.shape[0]);
  check_width(op, result, weight.shape[0]);
  result.dtype = promote(x.dtype, weight.dtype);
  check_per_channel(op, "the bias", bias, result);
  return result;
}

Value lower_product(std::string_view op, ir::RelationPtr rows, const Type& result, const Arg& x,
                    const Arg& weight, const Arg& bias) {
  const i64 width = result.shape[-1];
  const i64 size = result.shape.numel(), source_width = x.type.shape[-1];
  if (size == 0)
    return ir::tracked_as(ir::input(nullptr, result.dtype, 0),
                          std::array{x.value, weight.value, bias.value});
  const i64 groups = source_width > 0 ? source_width / weight.type.shape[-1] : 1;
  Value sums = source_width == 0 ? ir::tracked_as(constant(0, result.dtype, size),
                                                  std::array{x.value, weight.value})
                                 : gemm_of(op, x.value, weight.value, size / width, result,
                                           {std::move(rows), width, source_width, groups});
  return bias.value ? scale_and_shift(std::move(sums), nullptr, bias.value, result, "bias") : sums;
}

}  // namespace espalier::detail
