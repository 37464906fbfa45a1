// Locks that survive a fork, whose child has none of the threads that held them.
#pragma once

#include <atomic>
#include <mutex>

namespace espalier::detail {

/// How many forks lie between the program's start and this process.
unsigned fork_generation();

/// A fork waits for a moment when no thread is in such a scope. So one must be brief, and must not
/// wait for the host program, which may be the one that forks. Scopes may nest.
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

/// Guards a structure while it changes. No fork happens while it is held.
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

/// Keeps threads from repeating work of any length. A fork does not wait for it, and the child
/// finds it open, so the work must show nothing until it is done.
class LongMutex {
 public:
  void lock();
  void unlock() { mutex_.unlock(); }

 private:
  std::mutex mutex_;
  std::atomic<unsigned> generation_{0};
};

}  // namespace espalier::detail
