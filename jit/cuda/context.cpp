#include "cuda/context.hpp"

#include <array>
#include <atomic>
#include <utility>

#include "core/numbers.hpp"

namespace espalier {

detail::cuda::ChosenStream& detail::cuda::chosen_stream(Device device) {
  // The array is trivially destructible, so it stays valid for tensors that are freed after the
  // thread's other thread-local variables.
  thread_local std::array<ChosenStream, 64> chosen;
  if (device.index() >= std::ssize(chosen)) {
    fail("cuda", "at most ", chosen.size(), " GPUs can be used, so ", device, " cannot");
  }
  return chosen[device.index()];
}

CudaStreamGuard::CudaStreamGuard(Device device, void* stream) : device_(device) {
  static std::atomic<detail::u64> guards{0};
  if (device.is_cpu()) return;
  if (detail::address(stream) == detail::cuda::Driver::kLegacyStream) stream = nullptr;
  outer_ = std::exchange(detail::cuda::chosen_stream(device), {stream, ++guards});
}

CudaStreamGuard::~CudaStreamGuard() {
  if (device_.is_cuda()) detail::cuda::chosen_stream(device_) = outer_;
}

void* current_cuda_stream(Device device) {
  return device.is_cpu() ? nullptr : detail::cuda::chosen_stream(device).handle;
}

}  // namespace espalier
