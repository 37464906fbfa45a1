#include "cuda/driver.hpp"

#include "core/memo.hpp"

namespace espalier::detail::cuda {
namespace {

std::string_view advice_for(Driver::Result result) {
  switch (result) {
    case Driver::kUnsupportedPtx:
      return ": the driver is older than NVRTC; update it, or set ESPALIER_NVRTC to an older one";
    case Driver::kInvalidHandle:
      return ": the current stream must be a live one of this device's primary context";
    case Driver::kCaptureImplicit:
      return ": the default stream cannot be used while a blocking stream is being captured; "
             "name that stream with a CudaStreamGuard";
    default: return "";
  }
}

}  // namespace

void Driver::check(Result result, std::string_view doing) const {
  if (result == 0) return;
  const char* name = nullptr;
  error_name(result, &name);
  const std::string message =
      str("cuda: ", doing, " failed with ", name != nullptr ? name : "an unknown error", " (",
          result, ")", advice_for(result));
  if (result == kOutOfMemory) throw OutOfMemoryError(message);
  throw Error(message);
}

const Driver& driver() {
  return never_destroyed([] { return new Driver; });
}

const GraphDriver& graph_driver() {
  static const auto* const instance = new GraphDriver;
  return *instance;
}

}  // namespace espalier::detail::cuda
