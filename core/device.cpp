#include "espalier/core/device.hpp"

#include <charconv>
#include <ostream>

#include "core/text.hpp"

namespace espalier {

Device::Device(std::string_view name) {
  if (name == "cpu") return;
  index_ = 0;
  if (name == "cuda") return;
  if (name.starts_with("cuda:")) {
    const char* last = name.data() + name.size();
    const auto [stop, error] = std::from_chars(name.data() + 5, last, index_);
    if (error == std::errc() && stop == last && index_ >= 0) return;
  }
  detail::fail("Device", "'", name, "' is not one of cpu, cuda and cuda:N");
}

Device Device::cuda(int index) {
  if (index < 0) detail::fail("Device", "the CUDA index ", index, " is negative");
  Device device;
  device.index_ = index;
  return device;
}

std::string to_string(Device device) {
  return device.is_cpu() ? "cpu" : detail::str("cuda:", device.index());
}

std::ostream& operator<<(std::ostream& out, Device device) { return out << to_string(device); }

}  // namespace espalier
