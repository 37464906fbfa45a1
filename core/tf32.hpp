// Allowing TF32 on one thread, for a host program that has a setting of its own.
#pragma once

#include <utility>

namespace espalier::detail {

/// While one that is `on` exists, `config::allow_tf32()` is true on this thread.
class Tf32Scope {
 public:
  explicit Tf32Scope(bool on) : before_(std::exchange(active, on)) {}
  Tf32Scope(const Tf32Scope&) = delete;
  ~Tf32Scope() { active = before_; }

  static inline constinit thread_local bool active = false;

 private:
  bool before_;
};

}  // namespace espalier::detail
