// A thread-safe table of things that are built once.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "core/fork.hpp"

namespace espalier::detail {

/// Marks a scope in which this thread builds something that will be kept. A CUDA graph may not
/// capture such work, since the result would be there only after a replay.
class Building {
 public:
  Building() { ++depth; }
  Building(const Building&) = delete;
  ~Building() { --depth; }

  static bool under_way() { return depth > 0; }

  /// If `granted`, cancels one inner mark, for something that is kept only until the run ends.
  class Exemption {
   public:
    explicit Exemption(bool granted) : marks_(granted ? 1 : 0) { depth -= marks_; }
    Exemption(const Exemption&) = delete;
    ~Exemption() { depth += marks_; }

   private:
    int marks_;
  };

 private:
  static inline thread_local constinit int depth = 0;
};

/// A value that is built on first use. If building throws, or its thread is lost in a fork, the
/// next use tries again.
template <class T>
class Once {
 public:
  template <class Build>
  const T& get(Build&& build) const {
    if (!ready()) {
      const std::lock_guard lock(mutex_);
      if (!ready()) {
        const Building building;
        T built = build();
        const NoFork publishing;
        value_ = std::move(built);
        ready_.store(true, std::memory_order_release);
      }
    }
    return value_;
  }

  bool ready() const { return ready_.load(std::memory_order_acquire); }
  /// The value, if it has been built.
  const T* peek() const { return ready() ? &value_ : nullptr; }

 private:
  mutable std::atomic<bool> ready_{false};
  mutable LongMutex mutex_;
  mutable T value_{};
};

/// The one object that `make` gives by `new`, which is never destroyed. It stands for a function's
/// static, whose guard a fork could leave taken for good.
template <class Make>
auto& never_destroyed(Make make) {
  static constinit Once<decltype(make())> object;
  return *object.get(make);
}

/// A `Once` for each key. Different keys build side by side, and one may ask for another.
template <class Key, class T>
class Memo {
 public:
  template <class Build>
  const T& get(const Key& key, Build&& build) const {
    std::unique_lock lock(mutex_);
    const Once<T>& slot = slots_[key];
    lock.unlock();
    return slot.get(build);
  }

  /// Calls `visit(key, value)` for all that has been built.
  template <class Visit>
  void for_each(Visit&& visit) const {
    const std::lock_guard lock(mutex_);
    for (const auto& [key, slot] : slots_) {
      if (const T* value = slot.peek()) visit(key, *value);
    }
  }

 private:
  mutable ShortMutex mutex_;
  mutable std::map<Key, Once<T>> slots_;
};

}  // namespace espalier::detail
