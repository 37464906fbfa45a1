// Where tensors live and kernels run.
#pragma once

#include <iosfwd>
#include <string>
#include <string_view>

namespace espalier {

class Device {
 public:
  /// The CPU.
  constexpr Device() = default;
  /// Parses a name such as "cpu", "cuda" or "cuda:1".
  explicit Device(std::string_view name);

  static constexpr Device cpu() { return {}; }
  static Device cuda(int index = 0);

  constexpr bool is_cpu() const { return index_ < 0; }
  constexpr bool is_cuda() const { return index_ >= 0; }
  /// The CUDA ordinal; -1 for the CPU.
  constexpr int index() const { return index_; }

  friend constexpr bool operator==(Device, Device) = default;

 private:
  int index_ = -1;
};

/// Whether a driver, a GPU and NVRTC are all present.
bool cuda_is_available();

/// Why `cuda_is_available()` is false; empty if it is true.
std::string cuda_unavailable_reason();

int cuda_device_count();

/// CUDA if it is usable, else the CPU. `ESPALIER_DEVICE=cpu|cuda|cuda:N` overrides the choice.
Device default_device();

/// The hardware behind a device, such as "CPU (avx2, 8 threads)".
std::string device_name(Device device);

/// Waits for the work queued on a device. Use it for timing; reading a tensor already waits.
void synchronize(Device device);

std::string to_string(Device device);
std::ostream& operator<<(std::ostream& out, Device device);

}  // namespace espalier
