// The devices on which tensors are stored and kernels run.
#pragma once

#include <iosfwd>
#include <string>
#include <string_view>

namespace espalier {

/// The CPU, or one CUDA GPU.
class Device {
 public:
  /// Names the CPU.
  constexpr Device() = default;
  /// Parses a name such as "cpu", "cuda" or "cuda:1".
  explicit Device(std::string_view name);

  /// `cpu` names the CPU, and `cuda` the GPU with the given ordinal.
  static constexpr Device cpu() { return {}; }
  static Device cuda(int index = 0);

  /// `is_cpu` and `is_cuda` tell which kind of device this is.
  constexpr bool is_cpu() const { return index_ < 0; }
  constexpr bool is_cuda() const { return index_ >= 0; }
  /// Returns the CUDA ordinal, or -1 for the CPU.
  constexpr int index() const { return index_; }

  friend constexpr bool operator==(Device, Device) = default;

 private:
  int index_ = -1;
};

/// Returns whether a driver, a GPU and NVRTC are all present.
bool cuda_is_available();

/// Explains why `cuda_is_available()` is false. It returns an empty string if CUDA is available.
std::string cuda_unavailable_reason();

/// Returns the number of usable GPUs.
int cuda_device_count();

/// Returns the first GPU if CUDA is usable, and otherwise the CPU. The environment variable
/// `ESPALIER_DEVICE`, set to `cpu`, `cuda` or `cuda:N`, overrides the choice.
Device default_device();

/// Describes the hardware of a device, such as "CPU (avx2, 8 threads)".
std::string device_name(Device device);

/// Waits for the work queued on a device. Use it for timing; reading a tensor already waits.
void synchronize(Device device);

/// `to_string` and `<<` format a device as "cpu" or "cuda:0".
std::string to_string(Device device);
std::ostream& operator<<(std::ostream& out, Device device);

}  // namespace espalier
