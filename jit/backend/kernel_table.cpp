#include "backend/kernel_table.hpp"

#include <charconv>

#include "core/text.hpp"

namespace espalier::detail::backend {
namespace {

int most_loaded_kernels() {
  const std::string text = environment("ESPALIER_LOADED_KERNELS");
  // Each CPU kernel takes five of the 65,530 mappings that Linux allows a process by default.
  int limit = 2048;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), limit);
  if (!text.empty() && (error != std::errc() || *end != 0 || limit < 1))
    fail("ESPALIER_LOADED_KERNELS", "'", text, "' is not a positive whole number");
  return limit;
}

}  // namespace

KernelTable::KernelTable() : limit_(most_loaded_kernels()), kernels_(std::make_shared<Kernels>()) {}

std::shared_ptr<const KernelTable::Kernels> KernelTable::current() {
  std::shared_ptr<const Kernels> dropped;  // Freed after unlocking, since unloading is slow.
  const std::lock_guard lock(mutex_);
  if (count_ > limit_) {
    dropped = std::exchange(kernels_, std::make_shared<Kernels>());
    count_ = 0;
    ++generation_;
  }
  return kernels_;
}

}  // namespace espalier::detail::backend
