// NVRTC, loaded at run time, behind the disk cache.
#pragma once

#include <cstddef>
#include <string>

#include "cuda/library.hpp"

namespace espalier::detail {

struct DeviceCode {
  /// Empty where NVRTC is older than the GPU.
  std::string cubin;
  std::string ptx;
};

class Nvrtc {
 public:
  /// A driver cannot load the code of a later major version of CUDA than its own.
  explicit Nvrtc(int driver_major);

  /// `architecture` is the compute capability times ten, such as 90.
  DeviceCode compile(const std::string& text, const std::string& name, int architecture) const;

 private:
  using Program = void*;
  using SizeOf = int (*)(Program, std::size_t*);
  using TextOf = int (*)(Program, char*);

  std::vector<std::string> options(int architecture) const;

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

}  // namespace espalier::detail
