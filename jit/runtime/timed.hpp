// Records launches for `Profile`.
#pragma once

#include <atomic>
#include <cstddef>
#include <string_view>

#include "espalier/core/device.hpp"

namespace espalier::detail::runtime {

/// Records the work in its scope as one kernel. If no profile is running, it costs one atomic load.
class Timed {
 public:
  static bool wanted() { return profiles.load(std::memory_order_relaxed) > 0; }

  Timed(Device device, std::string_view name, std::size_t bytes = 0)
      : span_(wanted() ? open(device, name, bytes) : nullptr) {}
  Timed(const Timed&) = delete;
  ~Timed() {
    if (span_ != nullptr) close(span_);
  }

  struct Span;
  /// The number of running profiles.
  static inline std::atomic<int> profiles{0};

 private:
  static Span* open(Device device, std::string_view name, std::size_t bytes);
  static void close(Span* span) noexcept;

  Span* span_;
};

}  // namespace espalier::detail::runtime
