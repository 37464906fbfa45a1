// The part of the CUDA driver API that the library calls. It is declared here, and loaded at run
// time, so that building needs no toolkit.
#pragma once

#include <cstddef>

#include "cuda/library.hpp"

namespace espalier::detail {

struct Driver {
  using Result = int;
  using Handle = void*;
  using Address = unsigned long long;

  static constexpr Result kOutOfMemory = 2, kNoBinaryForGpu = 209;
  static constexpr int kCapabilityMajor = 75, kCapabilityMinor = 76;
  static constexpr int kMultiprocessors = 16, kMostSharedBytes = 97;
  /// A pointer's attribute, which is 0 for memory that the driver does not know.
  static constexpr int kMemoryType = 2;
  /// A function's attribute, and its value until it is set.
  static constexpr int kDynamicSharedLimit = 8;
  static constexpr std::size_t kDefaultSharedBytes = 48 << 10;

  Library library{{"libcuda.so.1"}, "no NVIDIA driver: libcuda.so.1 was not found"};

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
  Result (*function)(Handle*, Handle, const char*) = library["cuModuleGetFunction"];
  Result (*set_attribute)(Handle, int, int) = library["cuFuncSetAttribute"];
  Result (*launch)(Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                   Handle, void**, void**) = library["cuLaunchKernel"];
  Result (*allocate)(Address*, std::size_t) = library["cuMemAlloc_v2"];
  Result (*free)(Address) = library["cuMemFree_v2"];
  Result (*pointer_attributes)(unsigned, int*, void**, Address) = library["cuPointerGetAttributes"];
  Result (*upload)(Address, const void*, std::size_t, Handle) = library["cuMemcpyHtoDAsync_v2"];
  Result (*download)(void*, Address, std::size_t, Handle) = library["cuMemcpyDtoHAsync_v2"];
  Result (*fill)(Address, unsigned, std::size_t, Handle) = library["cuMemsetD32Async"];
  Result (*synchronize)(Handle) = library["cuStreamSynchronize"];

  void check(Result result, std::string_view doing) const {
    if (result == 0) return;
    const char* name = nullptr;
    error_name(result, &name);
    fail("cuda", doing, " failed with ", name != nullptr ? name : "an unknown error", " (", result,
         ")");
  }
};

}  // namespace espalier::detail
