// The kernels that one device has loaded.
#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "core/memo.hpp"

namespace espalier::detail::backend {

class Kernel;
/// A kernel is unloaded when the last pointer to it is dropped.
using KernelPtr = std::shared_ptr<const Kernel>;

/// A program that keeps generating new kernels would run out of memory mappings or of GPU memory.
/// So the whole table is dropped when it is full, and kernels that are still needed are reloaded
/// from the disk cache.
class KernelTable {
 public:
  /// `ESPALIER_LOADED_KERNELS` sets the table's capacity.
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

  bool has(const std::string& text) { return current()->has(text); }

  /// How many times the table has been dropped. Any other cache that holds kernels must clear
  /// itself when this changes.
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
