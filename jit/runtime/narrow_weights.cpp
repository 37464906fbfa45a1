#include "runtime/narrow_weights.hpp"

#include "kernels/pack_integers.hpp"
#include "kernels/pack_semi_structured.hpp"
#include "runtime/tasks.hpp"

namespace espalier::detail {

BufferPtr pack_integers(const Buffer& weight, DType dtype, const Contract& product,
                        const Packing& packing) {
  const i64 columns =
      product.taps() * packing.bands * round_up(product.width / packing.bands, packing.panel);
  const i64 words = columns * packing.depth / std::min<i64>(packing.together, 4);
  BufferPtr packed = allocate<int>(weight.device, words + columns);
  const kernels::PackIntegers task{.weight = weight.as<kernels::u8>(),
                                   .packed = packed->data,
                                   .totals = packed->as<int>() + words,
                                   .middle = dtype == uint8 ? 128 : 0,
                                   .out = product.width,
                                   .taps = product.taps(),
                                   .in = product.source_width / product.groups,
                                   .groups = product.groups,
                                   .bands = packing.bands,
                                   .panel = packing.panel,
                                   .depth = packing.depth,
                                   .together = packing.together};
  run_task(weight.device, columns, task, packing.depth);
  return packed;
}

BufferPtr pack_semi_structured(const Buffer& weight, const Contract& product,
                               const Packing& packing) {
  using Task = kernels::PackSemiStructured;
  const i64 fragments = round_up(product.width, packing.panel) / 16 * (packing.depth / 32);
  BufferPtr packed =
      allocate<kernels::u32>(weight.device, fragments * (Task::kValueWords + Task::kMetadataWords));
  run_task(weight.device, fragments * Task::kMetadataWords,
           Task{weight.as<kernels::u16>(), packed->as<kernels::u32>(), product.width,
                product.source_width, packing.panel, packing.depth});
  return packed;
}

}  // namespace espalier::detail
