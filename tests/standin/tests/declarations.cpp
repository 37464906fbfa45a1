// The library declares the driver's API itself. This holds those declarations to cuda.h.
#include <cuda.h>

#include <type_traits>

#include "cuda/driver.hpp"

namespace {

using espalier::detail::cuda::Driver;
using espalier::detail::cuda::GraphDriver;

/// Whether both are passed alike. A handle's type is opaque to the library.
template <class Ours, class Theirs>
constexpr bool kAlike =
    sizeof(Ours) == sizeof(Theirs) &&
    std::is_pointer_v<Ours> == std::is_pointer_v<Theirs>&& std::is_floating_point_v<Ours> ==
        std::is_floating_point_v<Theirs>;

template <class Ours, class Theirs>
requires std::is_scalar_v<Ours> && std::is_scalar_v<Theirs>
constexpr bool kAlike<Ours*, Theirs*> = kAlike<Ours, Theirs>;

template <class Api, class... Ours, class... Theirs>
constexpr bool same(int (*Api::*)(Ours...), CUresult (*)(Theirs...)) {
  return (kAlike<Ours, Theirs> && ...);
}

static_assert(same(&Driver::init, cuInit));
static_assert(same(&Driver::version, cuDriverGetVersion));
static_assert(same(&Driver::error_name, cuGetErrorName));
static_assert(same(&Driver::device_count, cuDeviceGetCount));
static_assert(same(&Driver::device, cuDeviceGet));
static_assert(same(&Driver::device_name, cuDeviceGetName));
static_assert(same(&Driver::device_attribute, cuDeviceGetAttribute));
static_assert(same(&Driver::retain_context, cuDevicePrimaryCtxRetain));
static_assert(same(&Driver::push_context, cuCtxPushCurrent));
static_assert(same(&Driver::pop_context, cuCtxPopCurrent));
static_assert(same(&Driver::load_module, cuModuleLoadData));
static_assert(same(&Driver::function, cuModuleGetFunction));
static_assert(same(&Driver::set_attribute, cuFuncSetAttribute));
static_assert(same(&Driver::launch, cuLaunchKernel));
static_assert(same(&Driver::allocate, cuMemAlloc));
static_assert(same(&Driver::free, cuMemFree));
static_assert(same(&Driver::pointer_attributes, cuPointerGetAttributes));
static_assert(same(&Driver::upload, cuMemcpyHtoDAsync));
static_assert(same(&Driver::download, cuMemcpyDtoHAsync));
static_assert(same(&Driver::fill, cuMemsetD32Async));
static_assert(same(&Driver::synchronize, cuStreamSynchronize));
static_assert(same(&Driver::create_stream, cuStreamCreate));
static_assert(same(&Driver::destroy_stream, cuStreamDestroy));
static_assert(same(&Driver::wait_event, cuStreamWaitEvent));
static_assert(same(&Driver::create_event, cuEventCreate));
static_assert(same(&Driver::destroy_event, cuEventDestroy));
static_assert(same(&Driver::unload_module, cuModuleUnload));
static_assert(same(&Driver::record_event, cuEventRecord));
static_assert(same(&Driver::synchronize_event, cuEventSynchronize));
static_assert(same(&Driver::exchange_capture_mode, cuThreadExchangeStreamCaptureMode));
static_assert(same(&Driver::capture_status, cuStreamIsCapturing));
static_assert(same(&GraphDriver::begin_capture, cuStreamBeginCapture));
static_assert(same(&GraphDriver::end_capture, cuStreamEndCapture));
static_assert(same(&GraphDriver::instantiate, cuGraphInstantiateWithFlags));
static_assert(same(&GraphDriver::launch, cuGraphLaunch));
static_assert(same(&GraphDriver::destroy_graph, cuGraphDestroy));
static_assert(same(&GraphDriver::destroy_executable, cuGraphExecDestroy));
static_assert(same(&GraphDriver::create_object, cuUserObjectCreate));
static_assert(same(&GraphDriver::retain_object, cuGraphRetainUserObject));
static_assert(same(&GraphDriver::release_object, cuUserObjectRelease));
static_assert(same(&GraphDriver::elapsed_time, cuEventElapsedTime));
#if CUDA_VERSION < 13000  // Later headers declare only its successor, though drivers keep both.
static_assert(same(&GraphDriver::capture_info, cuStreamGetCaptureInfo));
#endif

static_assert(Driver::kOutOfMemory == CUDA_ERROR_OUT_OF_MEMORY);
static_assert(Driver::kNoBinaryForGpu == CUDA_ERROR_NO_BINARY_FOR_GPU);
static_assert(Driver::kUnsupportedPtx == CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
static_assert(Driver::kInvalidHandle == CUDA_ERROR_INVALID_HANDLE);
static_assert(Driver::kCaptureImplicit == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
static_assert(Driver::kNonBlocking == CU_STREAM_NON_BLOCKING);
static_assert(Driver::kUntimed == CU_EVENT_DISABLE_TIMING);
static_assert(Driver::kRelaxedMode == CU_STREAM_CAPTURE_MODE_RELAXED);
static_assert(Driver::kCapabilityMajor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
static_assert(Driver::kCapabilityMinor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
static_assert(Driver::kMultiprocessors == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
static_assert(Driver::kMostSharedBytes == CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
static_assert(Driver::kMemoryType == CU_POINTER_ATTRIBUTE_MEMORY_TYPE);
static_assert(Driver::kIsManaged == CU_POINTER_ATTRIBUTE_IS_MANAGED);
static_assert(Driver::kDeviceOrdinal == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
static_assert(Driver::kDeviceMemory == CU_MEMORYTYPE_DEVICE);
static_assert(Driver::kDynamicSharedLimit == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
static_assert(GraphDriver::kActive == CU_STREAM_CAPTURE_STATUS_ACTIVE);
static_assert(GraphDriver::kThreadLocalMode == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
static_assert(GraphDriver::kNoSync == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);

}  // namespace
