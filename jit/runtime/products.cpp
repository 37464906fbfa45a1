#include "runtime/products.hpp"

#include <algorithm>

#include "kernels/pack.hpp"
#include "runtime/narrow_weights.hpp"
#include "runtime/pack_on_host.hpp"
#include "runtime/tasks.hpp"
#include "templates/gpu_cost.hpp"

namespace espalier::detail::runtime {
namespace {

/// Packs or unpacks a floating-point weight.
BufferPtr repack(const Buffer& given, DType dtype, const PackedLayout& layout, bool unpacks) {
  const auto& [gemm, taps, packing] = layout;
  if (packing.compressed) return repack_semi_structured(given, dtype, layout, unpacks);
  using From = kernels::PackWeight::From;
  const Device device = given.device;
  const i64 columns = packing.bands * round_up(gemm.width / packing.bands, packing.block_n);
  const i64 size = taps * columns * packing.padded_k;
  const i64 run = device.is_cuda() || packing.paired ? 1 : packing.block_n;
  BufferPtr result = backend(device).allocate(
      unpacks ? gemm.width * taps * (gemm.source_width / gemm.groups) * size_of(dtype)
              : size * size_of(packing.dtype));
  const kernels::PackWeight task{
      .given = given.data,
      .result = result->data,
      .from = dtype == float32 ? From::f32 : (dtype == float16 ? From::f16 : From::bf16),
      .out = gemm.width,
      .taps = taps,
      .span = taps / gemm.stacked,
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
      .mirrored = gemm.mirrored,
      .taps_last = gemm.taps_last,
      .unpacks = unpacks};
  if (device.is_cuda() || size == 0 || !pack_on_host(task)) run_task(device, size / run, task, run);
  return result;
}

}  // namespace

DerivedName PackedLayout::name() const {
  return {"packed weight",    gemm.width,       taps,          gemm.groups,
          gemm.stacked,       gemm.transposed,  gemm.mirrored, gemm.taps_last,
          packing.block_n,    packing.padded_k, packing.bands, packing.dtype,
          packing.compressed, packing.together, packing.tf32};
}

BufferPtr pack(const Buffer& weight, DType dtype, const PackedLayout& layout) {
  return layout.packing.together > 0 ? pack_integers(weight, dtype, layout)
                                     : repack(weight, dtype, layout, false);
}

BufferPtr unpack(const Buffer& packed, DType dtype, const PackedLayout& layout) {
  return repack(packed, dtype, layout, true);
}

const Buffer& packed_weight(const Buffer& weight, DType dtype, const GatherGemm& gemm,
                            const codegen::Packing& packing) {
  const PackedLayout layout(gemm, packing);
  return *weight.repacked.get(layout.name(), [&] { return pack(weight, dtype, layout); });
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
