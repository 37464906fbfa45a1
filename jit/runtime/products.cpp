#include "runtime/products.hpp"

#include <algorithm>

#include "kernels/pack.hpp"
#include "runtime/narrow_weights.hpp"
#include "runtime/tasks.hpp"

namespace espalier::detail {
namespace {

BufferPtr pack(const Buffer& weight, DType dtype, const Contract& product, const Packing& packing) {
  if (packing.together > 0) return pack_integers(weight, dtype, product, packing);
  if (packing.compressed) return pack_semi_structured(weight, product, packing);
  using From = kernels::PackWeight::From;
  const Device device = weight.device;
  const i64 columns = packing.bands * round_up(product.width / packing.bands, packing.panel);
  const i64 size = product.taps() * columns * packing.depth;
  const i64 run = device.is_cuda() ? 1 : packing.panel;
  BufferPtr packed = backend(device).allocate(size * size_of(packing.dtype));
  const kernels::PackWeight task{
      .weight = weight.data,
      .packed = packed->data,
      .from = dtype == float32 ? From::f32 : (dtype == float16 ? From::f16 : From::bf16),
      .out = product.width,
      .taps = product.taps(),
      .span = product.taps() / product.stacked,
      .in = product.source_width / product.groups,
      // A depthwise weight is laid out as a dense one with a single input.
      .groups = product.depthwise() ? 1 : product.groups,
      .bands = packing.bands,
      .panel = packing.panel,
      .depth = packing.depth,
      .interleave = packing.interleave(),
      .run = run,
      // A depthwise weight is laid out as its transpose is.
      .transposed = product.transposed && !product.depthwise(),
      .mirrored = product.mirrored};
  run_task(device, size / run, task, run);
  return packed;
}

}  // namespace

const Buffer& packed_weight(const Buffer& weight, DType dtype, const Contract& product,
                            const Packing& packing) {
  const DerivedName key("packed weight", product.width, product.taps(), product.groups,
                        product.stacked, product.transposed, product.mirrored, packing.panel,
                        packing.depth, packing.bands, packing.dtype, packing.compressed);
  return *weight.repacked.get(key, [&] { return pack(weight, dtype, product, packing); });
}

Shares share_tiles(Device device, const SplitLimit& limit, i64 tiles) {
  if (limit.shares == 1 || tiles == 0) return {};
  // Tiles are shaped so that two blocks fit on a multiprocessor.
  const i64 places = i64{2} * backend(device).target().multiprocessors;
  const i64 count = std::min<i64>(places / tiles, limit.shares);
  if (count <= 1) return {};
  return {count, allocate<float>(device, tiles * count * limit.sums),
          backend(device).zeroed_counters(places / 2)};
}

}  // namespace espalier::detail
