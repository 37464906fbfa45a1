// The kernels that one device has loaded.
#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "core/memo.hpp"

namespace espalier::detail::backend {

class Kernel;
/// A kernel is unloaded when the last of these has gone.
using KernelPtr = std::shared_ptr<const Kernel>;

/// A program that generates statements without end would run out of memory mappings, or of a GPU's
/// memory. So a full table is dropped, and the disk cache brings back what is still needed.
class KernelTable {
 public:
  /// `ESPALIER_LOADED_KERNELS` sets how many fill it.
  KernelTable();

  template <class Load>
  KernelPtr get(const std::string& text, const Load& load) {
    const std::shared_ptr<const Kernels> kernels = current();
    return kernels->get(text, [&] {
      KernelPtr kernel = load();
      ++count_;
      return kernel;
    });
  }

  /// How often the table has been dropped. A cache that holds kernels empties itself when this has
  /// changed.
  unsigned generation() const { return generation_; }

 private:
  using Kernels = Memo<std::string, KernelPtr>;

  std::shared_ptr<const Kernels> current();

  int limit_;
  ShortMutex mutex_;
  std::shared_ptr<const Kernels> kernels_;
  std::atomic<int> count_ = 0;
  std::atomic<unsigned> generation_ = 0;
};

}  // namespace espalier::detail::backend
