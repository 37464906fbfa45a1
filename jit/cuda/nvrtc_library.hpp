// NVRTC itself, loaded at run time.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "cache/disk_cache.hpp"
#include "cuda/toolkit.hpp"

namespace espalier::detail::cuda {

struct DeviceCode {
  /// Empty where NVRTC is older than the GPU.
  std::string cubin;
  std::string ptx;
};

class NvrtcLibrary {
 public:
  /// Throws if NVRTC has a later major version than the driver, which could not load its code.
  explicit NvrtcLibrary(int driver_major);

  /// The build that this NVRTC produces for a GPU, such as {"sm_90", "nvrtc13_0"}.
  cache::Build build_for(int architecture) const;
  /// If compilation fails, saves the source in `entry` and throws a `CompileError`.
  DeviceCode compile(const std::string& text, const std::string& name, const cache::Build& build,
                     std::vector<std::string> flags, const cache::DiskEntry& entry) const;

 private:
  using Program = void*;
  using SizeOf = int (*)(Program, std::size_t*);
  using TextOf = int (*)(Program, char*);

  Library library_;
  int (*version_)(int*, int*) = library_["nvrtcVersion"];
  int (*architecture_count_)(int*) = library_["nvrtcGetNumSupportedArchs"];
  int (*architectures_)(int*) = library_["nvrtcGetSupportedArchs"];
  const char* (*error_name_)(int) = library_["nvrtcGetErrorString"];
  int (*create_)(Program*, const char*, const char*, int, const char* const*,
                 const char* const*) = library_["nvrtcCreateProgram"];
  int (*destroy_)(Program*) = library_["nvrtcDestroyProgram"];
  int (*compile_)(Program, int, const char* const*) = library_["nvrtcCompileProgram"];
  SizeOf log_size_ = library_["nvrtcGetProgramLogSize"];
  TextOf log_ = library_["nvrtcGetProgramLog"];
  SizeOf ptx_size_ = library_["nvrtcGetPTXSize"];
  TextOf ptx_ = library_["nvrtcGetPTX"];
  SizeOf cubin_size_ = library_["nvrtcGetCUBINSize"];
  TextOf cubin_ = library_["nvrtcGetCUBIN"];
  int major_ = 0, minor_ = 0;
};

}  // namespace espalier::detail::cuda
