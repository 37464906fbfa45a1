// Encoding tensor maps, with the conditions that cuda.h states.
#include "machine/tensor_map.hpp"

#include <cstring>

#include "driver/driver.hpp"

namespace standin {
namespace {

uint8_t bytes_of(CUtensorMapDataType type) {
  switch (type) {
    case CU_TENSOR_MAP_DATA_TYPE_UINT8: return 1;
    case CU_TENSOR_MAP_DATA_TYPE_UINT16:
    case CU_TENSOR_MAP_DATA_TYPE_FLOAT16:
    case CU_TENSOR_MAP_DATA_TYPE_BFLOAT16: return 2;
    case CU_TENSOR_MAP_DATA_TYPE_UINT32:
    case CU_TENSOR_MAP_DATA_TYPE_INT32:
    case CU_TENSOR_MAP_DATA_TYPE_FLOAT32: return 4;
    case CU_TENSOR_MAP_DATA_TYPE_UINT64:
    case CU_TENSOR_MAP_DATA_TYPE_INT64:
    case CU_TENSOR_MAP_DATA_TYPE_FLOAT64: return 8;
    default: fail(check::not_supported, "tensor maps of data type %d", type);
  }
}

}  // namespace
}  // namespace standin

using namespace standin;

CUresult cuTensorMapEncodeTiled(CUtensorMap* result, CUtensorMapDataType type, cuuint32_t rank,
                                void* address, const cuuint64_t* sizes, const cuuint64_t* strides,
                                const cuuint32_t* box, const cuuint32_t* steps,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion, CUtensorMapFloatOOBfill fill) {
  return enter(__func__, [&] {
    current_context();
    if (driver().architecture.version < 90) fail(check::not_supported, "tensor maps need sm_90");
    if (interleave != CU_TENSOR_MAP_INTERLEAVE_NONE || fill != CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE ||
        swizzle > CU_TENSOR_MAP_SWIZZLE_128B) {
      fail(check::not_supported, "interleaving, filling with NaN and swizzles in atoms");
    }
    require(reinterpret_cast<uintptr_t>(&output(result)) % 64 == 0,
            "the map is not aligned to 64 bytes");
    require(rank >= 1 && rank <= TensorMap::kMostDims, "the rank is not from 1 to 5");
    TensorMap map{.rank = uint8_t(rank),
                  .element_bytes = bytes_of(type),
                  .swizzle_bytes = uint16_t(16 << swizzle),
                  .address = reinterpret_cast<uint64_t>(address)};
    require(map.address % 16 == 0, "the tensor is not aligned to 16 bytes");
    for (unsigned dim = 0; dim < rank; ++dim) {
      require(sizes[dim] >= 1 && sizes[dim] <= uint64_t{1} << 32, "a size is not from 1 to 2^32");
      require(box[dim] >= 1 && box[dim] <= 256, "a side of the box is not from 1 to 256");
      require(dim == 0 || (strides[dim - 1] % 16 == 0 && strides[dim - 1] < uint64_t{1} << 40),
              "a stride is not a multiple of 16 bytes below 2^40");
      if (steps[dim] != 1) fail(check::not_supported, "element strides other than 1");
      map.sizes[dim] = sizes[dim];
      map.strides[dim] = dim == 0 ? map.element_bytes : strides[dim - 1];
      map.box[dim] = box[dim];
    }
    const unsigned row_bytes = box[0] * map.element_bytes;
    require(row_bytes % 16 == 0, "the box's rows are not a multiple of 16 bytes");
    if (swizzle != CU_TENSOR_MAP_SWIZZLE_NONE) {
      require(row_bytes <= map.swizzle_bytes, "the box's rows are wider than the swizzle");
      if (row_bytes < map.swizzle_bytes)
        fail(check::not_supported, "rows narrower than the swizzle");
    }
    *result = {};
    std::memcpy(result, &map, sizeof map);
  });
}
