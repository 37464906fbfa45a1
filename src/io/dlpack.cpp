#include "espalier/io/dlpack.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace espalier::detail {
namespace {

constexpr std::string_view kFromDLPack = "from_dlpack";

// Constants from dlpack.h, which are part of its ABI.
enum DLPlace { kDLHost = 1, kDLGpu = 2, kDLPinned = 3, kDLManaged = 13 };
enum DLCode { kDLSigned = 0, kDLUnsigned = 1, kDLReal = 2, kDLBrain = 4, kDLTruth = 6 };

struct DLType {
  DType dtype;
  int code;
};

constexpr DLType kDLTypes[] = {{boolean, kDLTruth}, {uint8, kDLUnsigned}, {int8, kDLSigned},
                               {int32, kDLSigned},  {int64, kDLSigned},   {float16, kDLReal},
                               {float32, kDLReal},  {bfloat16, kDLBrain}};

DType dtype_of_view(const DLView& view) {
  std::vector<DType> known;
  for (const auto& [dtype, code] : kDLTypes) {
    if (code == view.code && int(8 * size_of(dtype)) == view.bits && view.lanes == 1) return dtype;
    known.push_back(dtype);
  }
  fail(kFromDLPack, "the dtype (code ", view.code, ", bits ", view.bits, ", lanes ", view.lanes,
       ") is none of ", join(known));
}

Device device_of_view(const DLView& view) {
  if (view.device_type == kDLHost || view.device_type == kDLPinned) return Device::cpu();
  if (view.device_type == kDLGpu || view.device_type == kDLManaged)
    return Device::cuda(view.device_id);
  fail(kFromDLPack, "the device type ", view.device_type, " is neither the CPU nor CUDA");
}

}  // namespace

void check_dlpack(bool given, unsigned major, int rank, bool has_shape) {
  if (!given) fail(kFromDLPack, "the pointer is null");
  if (major != kDLPackMajor)
    fail(kFromDLPack, "the major version must be ", kDLPackMajor, ", but is ", major);
  if (rank < 0 || rank > Shape::kMaxRank)
    fail(kFromDLPack, "the rank must be from 0 to ", Shape::kMaxRank, ", but is ", rank);
  if (rank > 0 && !has_shape) fail(kFromDLPack, "the rank is ", rank, ", but the shape is null");
}

Lazy<Tensor> import_view(DLView view, const ImportOptions& options) {
  void* const data = view.memory.get();
  const BlobOptions blob{device_of_view(view),   std::move(view.strides),
                         std::move(view.memory), options.frozen,
                         options.version,        options.version_misses_writes};
  const DType dtype = dtype_of_view(view);
  return view.read_only ? from_blob(static_cast<const void*>(data), view.shape, dtype, blob)
                        : from_blob(data, view.shape, dtype, blob);
}

DLView export_view(const Tensor& tensor, ExportOptions options) {
  const Shape shape = tensor.shape();
  std::vector<std::int64_t> strides(shape.size());
  for (int axis = 0; axis < shape.rank(); ++axis) strides[axis] = shape.slice(axis + 1).numel();
  const DLType* type = std::ranges::find(kDLTypes, tensor.dtype(), &DLType::dtype);
  if (type == std::end(kDLTypes)) fail("to_dlpack", "DLPack has no ", tensor.dtype());
  return {.memory = to_blob(tensor, options),
          .shape = {shape.begin(), shape.end()},
          .strides = std::move(strides),
          .device_type = tensor.device().is_cpu() ? kDLHost : kDLGpu,
          .device_id = std::max(tensor.device().index(), 0),
          .code = type->code,
          .bits = int(8 * size_of(tensor.dtype())),
          .lanes = 1,
          .read_only = options.read_only};
}

}  // namespace espalier::detail
