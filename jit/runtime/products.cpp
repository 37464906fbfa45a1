#include "runtime/products.hpp"

#include <algorithm>

#include "kernels/pack.hpp"
#include "runtime/narrow_weights.hpp"
#include "runtime/tasks.hpp"
#include "templates/gpu_cost.hpp"

namespace espalier::detail::runtime {
namespace {

BufferPtr pack(const Buffer& weight, DType dtype, const GatherGemm& gemm,
               const codegen::Packing& packing) {
  if (packing.together > 0) return pack_integers(weight, dtype, gemm, packing);
  if (packing.compressed) return pack_semi_structured(weight, gemm, packing);
  using From = kernels::PackWeight::From;
  const Device device = weight.device;
  const i64 columns = packing.bands * round_up(gemm.width / packing.bands, packing.block_n);
  const i64 size = gemm.taps() * columns * packing.padded_k;
  const i64 run = device.is_cuda() ? 1 : packing.block_n;
  BufferPtr packed = backend(device).allocate(size * size_of(packing.dtype));
  const kernels::PackWeight task{
      .weight = weight.data,
      .packed = packed->data,
      .from = dtype == float32 ? From::f32 : (dtype == float16 ? From::f16 : From::bf16),
      .out = gemm.width,
      .taps = gemm.taps(),
      .span = gemm.taps() / gemm.stacked,
      .in = gemm.source_width / gemm.groups,
      // A depthwise weight is laid out as a dense one with a single input.
      .groups = gemm.depthwise() ? 1 : gemm.groups,
      .bands = packing.bands,
      .block_n = packing.block_n,
      .padded_k = packing.padded_k,
      .interleave = packing.interleave(),
      .run = run,
      // A depthwise weight is laid out as its transpose is.
      .transposed = gemm.transposed && !gemm.depthwise(),
      .mirrored = gemm.mirrored};
  run_task(device, size / run, task, run);
  return packed;
}

}  // namespace

const Buffer& packed_weight(const Buffer& weight, DType dtype, const GatherGemm& gemm,
                            const codegen::Packing& packing) {
  const DerivedName key("packed weight", gemm.width, gemm.taps(), gemm.groups, gemm.stacked,
                        gemm.transposed, gemm.mirrored, packing.block_n, packing.padded_k,
                        packing.bands, packing.dtype, packing.compressed, packing.together,
                        packing.tf32);
  return *weight.repacked.get(key, [&] { return pack(weight, dtype, gemm, packing); });
}

codegen::KSplits split_tiles(Device device, const templates::SplitLimit& limit, i64 tiles) {
  if (limit.k_splits == 1 || tiles == 0) return {};
  const templates::Target target = backend(device).target();
  const i64 count = templates::k_splits_for(target, limit, tiles);
  if (count <= 1) return {};
  return {count, allocate<float>(device, tiles * count * limit.accumulators),
          backend(device).zeroed_counters(target.multiprocessors)};
}

}  // namespace espalier::detail::runtime
