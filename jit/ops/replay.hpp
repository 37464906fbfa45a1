// Running a function twice with the same random numbers.
#pragma once

#include <utility>
#include <vector>

#include "core/numbers.hpp"

namespace espalier::detail {

/// While one lives, the keys that its thread draws from any generator are added to a list; or, if
/// it `replays`, they are taken from that.
class Replay {
 public:
  Replay(std::vector<u64>& keys, bool replays)
      : keys_(keys), replays_(replays), outer_(std::exchange(innermost_, this)) {}
  Replay(const Replay&) = delete;
  ~Replay() { innermost_ = outer_; }

  /// Whether this thread is repeating work, whose side effects it should not repeat.
  static bool is_replaying() {
    const Replay* scope = innermost_;
    while (scope != nullptr && !scope->replays_) scope = scope->outer_;
    return scope != nullptr;
  }

  template <class Draw>
  static u64 key(const Draw& draw, Replay* scope = innermost_) {
    if (scope == nullptr) return draw();
    if (!scope->replays_) return scope->keys_.emplace_back(key(draw, scope->outer_));
    return scope->next_ < scope->keys_.size() ? scope->keys_[scope->next_++] : draw();
  }

 private:
  static inline constinit thread_local Replay* innermost_ = nullptr;

  std::vector<u64>& keys_;
  bool replays_;
  std::size_t next_ = 0;
  Replay* outer_;
};

}  // namespace espalier::detail
