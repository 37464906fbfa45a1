#include "runtime/devices.hpp"

#include <atomic>
#include <cstdio>

#include "core/text.hpp"
#include "cpu/cpu_backend.hpp"
#include "cuda/cuda_backend.hpp"
#include "cuda/gpu.hpp"
#include "cuda/presence.hpp"

namespace espalier {
namespace detail::runtime {

backend::Backend& backend(Device device) {
  return device.is_cpu() ? cpu::cpu_backend() : cuda::cuda_backend(device.index());
}

templates::Target target_of(Device device) {
  const bool absent = device.is_cuda() && device.index() >= cuda_device_count();
  return absent ? templates::kCudaTarget : backend(device).target();
}

bool is_capturing(Device device) {
  if (device.is_cpu()) return false;
  cuda::Gpu& gpu = cuda::gpu_of("capture", device);
  return gpu.captures.of(gpu.stream()) != nullptr;
}

void refuse_capture(Device device, std::string_view what) {
  if (device.is_cuda()) cuda::gpu_of("capture", device).refuse_capture(what);
}

BufferPtr upload(Device device, const void* host, std::size_t bytes) {
  return backend(device).upload(host, bytes);
}

BufferPtr filled(Device device, i64 count, int value) {
  BufferPtr buffer = allocate<int>(device, count);
  backend(device).fill(buffer->as<int>(), value, count);
  return buffer;
}

BufferPtr copy_to(Device device, const Buffer& buffer, std::size_t bytes) {
  if (buffer.device.is_cpu()) return upload(device, buffer.data, bytes);
  BufferPtr host = cpu::cpu_backend().allocate(bytes);
  backend(buffer.device).download(host->data, buffer.data, bytes);
  return device.is_cpu() ? host : upload(device, host->data, bytes);
}

}  // namespace detail::runtime

std::string cuda_unavailable_reason() {
  return detail::never_destroyed([] {
    try {
      detail::cuda::count_gpus();
      return new std::string;
    } catch (const Error& error) {
      return new std::string(error.what());
    }
  });
}

bool cuda_is_available() { return cuda_unavailable_reason().empty(); }

int cuda_device_count() { return cuda_is_available() ? detail::cuda::count_gpus() : 0; }

Device default_device() {
  const std::string chosen = detail::environment("ESPALIER_DEVICE");
  if (chosen.empty()) {
    if (cuda_is_available()) return Device::cuda();
    static constinit std::atomic<bool> explained{false};
    if (!explained.exchange(true) && detail::cuda::machine_has_gpu()) {
      std::fprintf(stderr,
                   "espalier: running on the CPU, because this machine's GPU cannot be used (%s). "
                   "Set ESPALIER_DEVICE=cpu to choose the CPU without this message.\n",
                   cuda_unavailable_reason().c_str());
    }
    return Device::cpu();
  }
  try {
    const Device device(chosen);
    detail::runtime::backend(device);
    return device;
  } catch (const Error& error) {
    detail::fail("ESPALIER_DEVICE", "cannot use '", chosen, "': ", error.what());
  }
}

std::string device_name(Device device) { return detail::runtime::backend(device).name(); }

void synchronize(Device device) { detail::runtime::backend(device).synchronize(); }

}  // namespace espalier
