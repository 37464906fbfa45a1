#include "bridge/unlocked.hpp"

#include <omp.h>

#include "bridge/torch.hpp"

namespace espalier::detail::python {
namespace {

thread_local std::chrono::duration<double> unlocked_time{};

}  // namespace

Unlocked::Unlocked(std::span<const Device> devices, bool tracks_gradients)
    : mode_(tracks_gradients),
      tf32_(std::ranges::any_of(devices, &Device::is_cuda) && gpu::allows_tf32()) {
  std::forward_list<std::pair<Device, void*>> chosen;
  for (const Device device : devices) {
    if (device.is_cuda()) chosen.emplace_front(device, gpu::enter(device));
  }
  released_.emplace();
  for (const auto& [device, stream] : chosen) streams_.emplace_front(device, stream);
  start_ = std::chrono::steady_clock::now();
}

Unlocked::~Unlocked() { unlocked_time += std::chrono::steady_clock::now() - start_; }

double Unlocked::seconds() { return unlocked_time.count(); }

void follow_thread_count() {
  if (const Torch* torch = Torch::loaded())
    omp_set_num_threads(nb::cast<int>(torch->get_num_threads()));
}

}  // namespace espalier::detail::python
