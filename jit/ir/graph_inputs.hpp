// The parameters that a CUDA graph has read. A graph keeps the values that they had at its capture,
// so a replay must refuse to run once one of them has another.
#pragma once

#include <algorithm>
#include <functional>
#include <map>

namespace espalier::detail::ir {

struct GraphInputs {
  /// For each parameter, whether it still has the value that was read.
  std::map<const void*, std::function<bool()>> checks;

  bool are_current() const {
    return std::ranges::all_of(checks, [](const auto& entry) { return entry.second(); });
  }

  /// Those of the graph that this thread is capturing, or null.
  static inline constinit thread_local GraphInputs* capturing = nullptr;
};

}  // namespace espalier::detail::ir
