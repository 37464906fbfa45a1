#include "cuda/presence.hpp"

#include <cstdlib>
#include <filesystem>

#include "cache/files.hpp"
#include "cuda/driver.hpp"

namespace espalier::detail::cuda {
namespace {

/// Any other result than these two, even an error, means that a real driver was installed for a
/// GPU.
bool driver_has_gpu() try {
  const Driver::Result result = driver().init(0);
  return result != Driver::kNoDevice && result != Driver::kStubLibrary;
} catch (const Error&) {
  return false;
}

/// This finds a GPU whose driver is missing, as in a container that was started without it.
bool bus_has_gpu() {
  std::error_code ignored;
  for (const auto& device : std::filesystem::directory_iterator("/sys/bus/pci/devices", ignored)) {
    const bool is_nvidia = cache::read_file(device.path() / "vendor") == "0x10de\n";
    if (is_nvidia && cache::read_file(device.path() / "class").value_or("").starts_with("0x03"))
      return true;
  }
  return false;
}

}  // namespace

bool machine_has_gpu() {
  return driver_has_gpu() || (std::getenv("CUDA_VISIBLE_DEVICES") == nullptr && bus_has_gpu());
}

}  // namespace espalier::detail::cuda
