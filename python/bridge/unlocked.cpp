#include "bridge/unlocked.hpp"

#include <omp.h>

#include "bridge/torch.hpp"

namespace espalier::detail::python {

Unlocked::Unlocked(std::span<const Device> devices, bool tracks_gradients)
    : mode_(tracks_gradients),
      tf32_(std::ranges::any_of(devices, &Device::is_cuda) && gpu::allows_tf32()) {
  std::forward_list<std::pair<Device, void*>> chosen;
  for (const Device device : devices) {
    if (device.is_cuda()) chosen.emplace_front(device, gpu::enter(device));
  }
  released_.emplace();
  for (const auto& [device, stream] : chosen) streams_.emplace_front(device, stream);
}

void follow_thread_count() {
  if (const Torch* torch = Torch::loaded())
    omp_set_num_threads(nb::cast<int>(torch->get_num_threads()));
}

}  // namespace espalier::detail::python
