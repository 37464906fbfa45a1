// The parameters that a CUDA graph reads. The graph refers to the buffers that they had when it was
// captured, so a replay must throw once any of them has been assigned a new value.
#pragma once

#include <algorithm>
#include <functional>
#include <map>

namespace espalier::detail::ir {

struct GraphInputs {
  /// For each parameter, a test of whether it still has the captured value.
  std::map<const void*, std::function<bool()>> checks;

  bool are_current() const {
    return std::ranges::all_of(checks, [](const auto& entry) { return entry.second(); });
  }

  /// The inputs of the graph that this thread is capturing, or null.
  static inline constinit thread_local GraphInputs* capturing = nullptr;
};

}  // namespace espalier::detail::ir
