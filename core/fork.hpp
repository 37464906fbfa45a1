// Locks that are safe across `fork`. The child has only the forking thread, so an ordinary mutex
// that another thread held would stay locked for ever.
#pragma once

#include <atomic>
#include <mutex>

namespace espalier::detail {

/// 0 in the original process, 1 in its forked child, and so on.
unsigned fork_generation();

/// A scope during which the process does not fork: `fork` waits until no thread is inside one. A
/// scope must therefore be short, and must not wait for the host program, which may be the one that
/// is forking. Scopes may nest.
class NoFork {
 public:
  NoFork() { enter(); }
  NoFork(const NoFork&) = delete;
  ~NoFork() { leave(); }

  static void enter();
  static void leave();
  /// Whether this thread is in such a scope.
  static bool is_held();
};

/// A mutex for short critical sections. It holds a `NoFork` scope while it is locked, so a child
/// never inherits a half-updated structure.
template <class Base>
class Short {
 public:
  void lock() {
    NoFork::enter();
    base_.lock();
  }
  void unlock() {
    base_.unlock();
    NoFork::leave();
  }
  void lock_shared() {
    NoFork::enter();
    base_.lock_shared();
  }
  void unlock_shared() {
    base_.unlock_shared();
    NoFork::leave();
  }

 private:
  Base base_;
};

using ShortMutex = Short<std::mutex>;

/// A mutex for work of any length, such as a compilation. `fork` does not wait for it, and the
/// child finds it unlocked, so the guarded work must publish nothing until it is complete.
class LongMutex {
 public:
  void lock();
  void unlock() { mutex_.unlock(); }

 private:
  std::mutex mutex_;
  std::atomic<unsigned> generation_{0};
};

}  // namespace espalier::detail
