// Freeing chains of owners.
#pragma once

#include <memory>
#include <utility>
#include <vector>

namespace espalier::detail {

/// Drops `owned`. Called from within another such call, it leaves that one to do so, which keeps a
/// chain of any length off the stack.
inline void release(std::shared_ptr<const void> owned) {
  thread_local std::vector<std::shared_ptr<const void>>* waiting = nullptr;
  if (waiting != nullptr) return waiting->push_back(std::move(owned));
  std::vector<std::shared_ptr<const void>> queue;
  waiting = &queue;
  owned.reset();
  while (!queue.empty()) {
    const auto last = std::move(queue.back());
    queue.pop_back();
  }
  waiting = nullptr;
}

}  // namespace espalier::detail
