#include "runtime/narrow_weights.hpp"

#include "kernels/pack_integers.hpp"
#include "kernels/pack_semi_structured.hpp"
#include "runtime/tasks.hpp"

namespace espalier::detail::runtime {

BufferPtr pack_integers(const Buffer& weight, DType dtype, const GatherGemm& gemm,
                        const codegen::Packing& packing) {
  const i64 columns =
      gemm.taps() * packing.bands * round_up(gemm.width / packing.bands, packing.block_n);
  const i64 words = columns * packing.padded_k / std::min<i64>(packing.together, 4);
  BufferPtr packed = allocate<int>(weight.device, words + columns);
  const kernels::PackIntegers task{.weight = weight.as<kernels::u8>(),
                                   .packed = packed->data,
                                   .totals = packed->as<int>() + words,
                                   .middle = dtype == uint8 ? 128 : 0,
                                   .out = gemm.width,
                                   .taps = gemm.taps(),
                                   .in = gemm.source_width / gemm.groups,
                                   .groups = gemm.groups,
                                   .bands = packing.bands,
                                   .block_n = packing.block_n,
                                   .padded_k = packing.padded_k,
                                   .together = packing.together};
  run_task(weight.device, columns, task, packing.padded_k);
  return packed;
}

BufferPtr pack_semi_structured(const Buffer& weight, const GatherGemm& gemm,
                               const codegen::Packing& packing) {
  using Task = kernels::PackSemiStructured;
  const i64 fragments = round_up(gemm.width, packing.block_n) / 16 * (packing.padded_k / 32);
  BufferPtr packed =
      allocate<kernels::u32>(weight.device, fragments * (Task::kValueWords + Task::kMetadataWords));
  run_task(weight.device, fragments * Task::kMetadataWords,
           Task{weight.as<kernels::u16>(), packed->as<kernels::u32>(), gemm.width,
                gemm.source_width, packing.block_n, packing.padded_k});
  return packed;
}

}  // namespace espalier::detail::runtime
