// Unloading a GPU's code once no queued work can need it.
#pragma once

#include <list>

#include "cuda/stream_order.hpp"

namespace espalier::detail::cuda {

/// One device's modules that are no longer referenced, but that queued work may still be running.
class RetiredModules {
 public:
  /// A list of one module. Its node is allocated in advance, so that `retire` never allocates.
  using Module = std::list<Driver::Handle>;

  explicit RetiredModules(StreamOrder& order) : order_(order) {}

  /// Does not call the driver, so a destructor may use it at any time.
  void retire(Module& module) noexcept {
    const std::lock_guard lock(mutex_);
    modules_.splice(modules_.end(), module);
  }

  /// If any modules are retired, waits for all queued work and unloads them. The context must be
  /// current, and the current stream must not be capturing.
  void unload() {
    std::unique_lock lock(mutex_);
    Module leaving = std::exchange(modules_, {});
    lock.unlock();
    if (leaving.empty()) return;
    const OutsideCapture outside;
    if (StreamOrder::Fence work = order_.fence(); !order_.wait_for(work)) return retire(leaving);
    for (const Driver::Handle module : leaving) driver().unload_module(module);
  }

 private:
  StreamOrder& order_;
  std::mutex mutex_;
  Module modules_;
};

}  // namespace espalier::detail::cuda
