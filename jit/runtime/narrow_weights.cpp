#include "runtime/narrow_weights.hpp"

#include "kernels/pack_integers.hpp"
#include "kernels/pack_kept.hpp"
#include "kernels/pack_semi_structured.hpp"
#include "runtime/tasks.hpp"

namespace espalier::detail::runtime {

BufferPtr pack_integers(const Buffer& weight, DType dtype, const PackedLayout& layout) {
  const auto& [gemm, taps, packing] = layout;
  const i64 columns = taps * packing.bands * round_up(gemm.width / packing.bands, packing.block_n);
  const i64 words = columns * packing.padded_k / std::min<i64>(packing.together, 4);
  BufferPtr packed = allocate<int>(weight.device, words + columns);
  const kernels::PackIntegers task{.weight = weight.as<kernels::u8>(),
                                   .packed = packed->data,
                                   .totals = packed->as<int>() + words,
                                   .middle = dtype == uint8 ? 128 : 0,
                                   .out = gemm.width,
                                   .taps = taps,
                                   .in = gemm.source_width / gemm.groups,
                                   .groups = gemm.groups,
                                   .bands = packing.bands,
                                   .block_n = packing.block_n,
                                   .padded_k = packing.padded_k,
                                   .together = packing.together};
  run_task(weight.device, columns, task, packing.padded_k);
  return packed;
}

BufferPtr repack_semi_structured(const Buffer& given, DType dtype, const PackedLayout& layout,
                                 bool unpacks) {
  const auto& [gemm, taps, packing] = layout;
  const Device device = given.device;
  const auto element = i64(size_of(dtype));
  const i64 fours = round_up(gemm.width, packing.block_n) * packing.padded_k / 4;
  const bool for_mma = packing.dtype != float32;
  // Each four inputs have two values, and half a byte or a byte for their places.
  BufferPtr result =
      backend(device).allocate(unpacks ? gemm.width * gemm.source_width * element
                                       : 2 * fours * element + fours / (for_mma ? 2 : 1));
  if (for_mma) {
    run_task(device, fours / 8,
             kernels::PackSemiStructured{given.data, result->data, gemm.width, gemm.source_width,
                                         packing.block_n, packing.padded_k, unpacks});
  } else {
    run_task(device, fours,
             kernels::PackKept{given.data, result->data, gemm.width, gemm.source_width,
                               packing.block_n, element, unpacks});
  }
  return result;
}

}  // namespace espalier::detail::runtime
