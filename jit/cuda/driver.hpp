// The part of the CUDA driver API that the library calls. It is declared here, and loaded at run
// time, so that building needs no toolkit.
#pragma once

#include <cstddef>

#include "core/library.hpp"

namespace espalier::detail::cuda {

struct Driver {
  using Result = int;
  using Handle = void*;
  using Address = unsigned long long;

  static constexpr Result kOutOfMemory = 2, kNoBinaryForGpu = 209, kUnsupportedPtx = 222;
  static constexpr Result kInvalidHandle = 400, kNotReady = 600, kCaptureImplicit = 906;
  static constexpr Result kStubLibrary = 34, kNoDevice = 100;
  static constexpr Address kLegacyStream = 1, kPerThreadStream = 2;
  /// Flags for a stream and for an event.
  static constexpr unsigned kNonBlocking = 1, kUntimed = 2;
  static constexpr int kRelaxedMode = 2;
  static constexpr int kCapabilityMajor = 75, kCapabilityMinor = 76;
  static constexpr int kMultiprocessors = 16, kMostSharedBytes = 97;
  /// A pointer's attributes, which are 0 for memory that the driver does not know.
  static constexpr int kMemoryType = 2, kIsManaged = 8, kDeviceOrdinal = 9;
  static constexpr unsigned kDeviceMemory = 2;
  /// A function's attribute.
  static constexpr int kDynamicSharedLimit = 8;

  Library library{"cuda", {"libcuda.so.1"}, "no NVIDIA driver: libcuda.so.1 was not found"};

  Result (*init)(unsigned) = library["cuInit"];
  Result (*version)(int*) = library["cuDriverGetVersion"];
  Result (*error_name)(Result, const char**) = library["cuGetErrorName"];
  Result (*device_count)(int*) = library["cuDeviceGetCount"];
  Result (*device)(int*, int) = library["cuDeviceGet"];
  Result (*device_name)(char*, int, int) = library["cuDeviceGetName"];
  Result (*device_attribute)(int*, int, int) = library["cuDeviceGetAttribute"];
  Result (*retain_context)(Handle*, int) = library["cuDevicePrimaryCtxRetain"];
  Result (*push_context)(Handle) = library["cuCtxPushCurrent_v2"];
  Result (*pop_context)(Handle*) = library["cuCtxPopCurrent_v2"];
  Result (*load_module)(Handle*, const void*) = library["cuModuleLoadData"];
  Result (*unload_module)(Handle) = library["cuModuleUnload"];
  Result (*function)(Handle*, Handle, const char*) = library["cuModuleGetFunction"];
  Result (*set_attribute)(Handle, int, int) = library["cuFuncSetAttribute"];
  Result (*launch)(Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                   Handle, void**, void**) = library["cuLaunchKernel"];
  Result (*allocate)(Address*, std::size_t) = library["cuMemAlloc_v2"];
  Result (*free)(Address) = library["cuMemFree_v2"];
  Result (*allocate_pinned)(std::byte**, std::size_t, unsigned) = library["cuMemHostAlloc"];
  Result (*pointer_attributes)(unsigned, int*, void**, Address) = library["cuPointerGetAttributes"];
  Result (*upload)(Address, const void*, std::size_t, Handle) = library["cuMemcpyHtoDAsync_v2"];
  Result (*download)(void*, Address, std::size_t, Handle) = library["cuMemcpyDtoHAsync_v2"];
  Result (*fill)(Address, unsigned, std::size_t, Handle) = library["cuMemsetD32Async"];
  Result (*synchronize)(Handle) = library["cuStreamSynchronize"];
  Result (*create_stream)(Handle*, unsigned) = library["cuStreamCreate"];
  Result (*destroy_stream)(Handle) = library["cuStreamDestroy_v2"];
  Result (*wait_event)(Handle, Handle, unsigned) = library["cuStreamWaitEvent"];
  Result (*create_event)(Handle*, unsigned) = library["cuEventCreate"];
  Result (*destroy_event)(Handle) = library["cuEventDestroy_v2"];
  Result (*record_event)(Handle, Handle) = library["cuEventRecord"];
  Result (*query_event)(Handle) = library["cuEventQuery"];
  Result (*synchronize_event)(Handle) = library["cuEventSynchronize"];
  /// Null in a driver that cannot capture.
  Result (*exchange_capture_mode)(int*) = library.find("cuThreadExchangeStreamCaptureMode");
  Result (*capture_status)(Handle, int*) = library.find("cuStreamIsCapturing");

  /// Whether the stream is being captured, or is the default stream and is unusable because a
  /// blocking stream is being captured.
  bool is_capturing(Handle stream) const {
    int status = 0;
    return capture_status != nullptr &&
           (capture_status(stream, &status) == kCaptureImplicit || status != 0);
  }

  void check(Result result, std::string_view doing) const;
};

/// Throws if no driver is installed.
const Driver& driver();

/// Driver functions that are needed only for non-default streams, CUDA graphs or profiling.
struct GraphDriver {
  using Result = Driver::Result;
  using Handle = Driver::Handle;

  /// A capture's status and mode, and a user object's flag.
  static constexpr int kActive = 1, kThreadLocalMode = 1;
  static constexpr unsigned kNoSync = 1;

  const Library& library = driver().library;

  Result (*begin_capture)(Handle, int) = library["cuStreamBeginCapture_v2"];
  Result (*end_capture)(Handle, Handle*) = library["cuStreamEndCapture"];
  Result (*capture_info)(Handle, int*, unsigned long long*, Handle*, const Handle**,
                         std::size_t*) = library["cuStreamGetCaptureInfo_v2"];
  Result (*instantiate)(Handle*, Handle,
                        unsigned long long) = library["cuGraphInstantiateWithFlags"];
  Result (*launch)(Handle, Handle) = library["cuGraphLaunch"];
  Result (*destroy_graph)(Handle) = library["cuGraphDestroy"];
  Result (*destroy_executable)(Handle) = library["cuGraphExecDestroy"];
  Result (*create_object)(Handle*, void*, void (*)(void*), unsigned,
                          unsigned) = library["cuUserObjectCreate"];
  Result (*retain_object)(Handle, Handle, unsigned, unsigned) = library["cuGraphRetainUserObject"];
  Result (*release_object)(Handle, unsigned) = library["cuUserObjectRelease"];
  Result (*elapsed_time)(float*, Handle, Handle) = library["cuEventElapsedTime"];
};

const GraphDriver& graph_driver();

}  // namespace espalier::detail::cuda
