#include "core/fork.hpp"

#include <pthread.h>

#include <cstdint>
#include <memory>
#include <thread>

namespace espalier::detail {
namespace {

/// Set in `scopes_entered` during a fork.
constexpr std::uint64_t kForking = 1ULL << 63;

// Entries and exits are counted separately. A single counter would synchronise every thread with
// every other, which would hide real races from TSan.
constinit std::atomic<std::uint64_t> scopes_entered{0}, scopes_left{0};
constinit std::atomic<unsigned> forks{0};
thread_local constinit int own_scopes = 0;

/// Waits until no `NoFork` scope is open, and then blocks new ones. Threads may still enter during
/// the wait, because a thread that is inside a scope may be waiting for them.
void before_fork() {
  while (true) {
    std::uint64_t all = scopes_left.load();
    if (scopes_entered.compare_exchange_strong(all, all | kForking)) return;
    std::this_thread::yield();
  }
}

void after_fork() { scopes_entered &= ~kForking; }

void after_fork_in_child() {
  ++forks;
  after_fork();
}

[[maybe_unused]] const int fork_handlers =
    pthread_atfork(before_fork, after_fork, after_fork_in_child);

}  // namespace

unsigned fork_generation() { return forks.load(std::memory_order_relaxed); }

bool NoFork::is_held() { return own_scopes > 0; }

void NoFork::enter() {
  ++own_scopes;
  std::uint64_t count = scopes_entered.load(std::memory_order_relaxed);
  do {
    if ((count & kForking) != 0) std::this_thread::yield();
    count &= ~kForking;
  } while (!scopes_entered.compare_exchange_weak(count, count + 1, std::memory_order_acquire));
}

void NoFork::leave() {
  --own_scopes;
  scopes_left.fetch_add(1, std::memory_order_release);
}

void LongMutex::lock() {
  if (generation_ != fork_generation()) {
    static constinit ShortMutex renewals;
    const std::lock_guard lock(renewals);
    if (generation_ != fork_generation()) std::construct_at(&mutex_);
    generation_ = fork_generation();
  }
  mutex_.lock();
}

}  // namespace espalier::detail
