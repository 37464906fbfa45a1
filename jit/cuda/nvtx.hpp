// NVTX ranges, which name each launch on a profiler's timeline.
#pragma once

#include "cuda/toolkit.hpp"

namespace espalier::detail::cuda {

inline Library nvtx_library() {
  return {"cuda", toolkit_files({"libnvtx3interop.so.1", "libnvToolsExt.so.1"}),
          "NVTX was not found"};
}

/// If no profiler is attached, this loads no library and costs two branches.
class NvtxRange {
 public:
  explicit NvtxRange(const std::string& name) : nvtx_(loaded()) {
    if (nvtx_ != nullptr) nvtx_->push(name.c_str());
  }
  NvtxRange(const NvtxRange&) = delete;
  ~NvtxRange() {
    if (nvtx_ != nullptr) nvtx_->pop();
  }

 private:
  struct Nvtx {
    Library library = nvtx_library();
    int (*push)(const char*) = library["nvtxRangePushA"];
    int (*pop)() = library["nvtxRangePop"];
  };

  static const Nvtx* loaded() {
    static const Nvtx* const nvtx = []() -> const Nvtx* {
      // A tool attaches by naming its library in this variable.
      if (environment("NVTX_INJECTION64_PATH").empty()) return nullptr;
      try {
        return new Nvtx;
      } catch (const Error&) {
        return nullptr;
      }
    }();
    return nvtx;
  }

  const Nvtx* nvtx_;
};

}  // namespace espalier::detail::cuda
