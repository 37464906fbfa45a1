// Thread-safe, fork-safe caches of values that are built on first use.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "core/fork.hpp"

namespace espalier::detail {

/// Marks a scope in which this thread builds something that will be cached, such as an index map or
/// a packed weight. A CUDA graph must not capture such work: captured kernels do not run until a
/// replay, so the cache would hold uninitialised memory.
class Building {
 public:
  Building() { ++depth; }
  Building(const Building&) = delete;
  ~Building() { --depth; }

  static bool under_way() { return depth > 0; }

  /// If `granted`, cancels one `Building` scope nested inside it. This is for a value that is
  /// cached only until the current evaluation ends, and so is safe to capture.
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

/// A singleton, which `make` allocates with `new` and which is never destroyed. Use it in place of
/// a function-local static, whose initialisation guard a fork could leave locked for ever.
template <class Make>
auto& never_destroyed(Make make) {
  static constinit Once<decltype(make())> object;
  return *object.get(make);
}

/// A `Once` for each key. Different keys can be built concurrently, and the builder of one key may
/// request another.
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

  /// Whether the value for `key` has been built.
  bool has(const Key& key) const {
    const std::lock_guard lock(mutex_);
    const auto found = slots_.find(key);
    return found != slots_.end() && found->second.ready();
  }

  /// Calls `visit(key, value)` for each value that has been built.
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
