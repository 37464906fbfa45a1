#include "cpu/parallel.hpp"

#include <omp.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <exception>

namespace espalier::detail {
namespace {

// libgomp's threads do not survive a fork, and a child that waits for them hangs.
constinit std::atomic<bool> forked{false};
[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, [] { forked = true; });

}  // namespace

int thread_count() { return forked ? 1 : omp_get_max_threads(); }

void run_in_parallel(i64 count, void (*call)(const void*, i64), const void* body) {
  const int threads = thread_count();
  if (threads == 1 || count <= 1) {
    for (i64 index = 0; index < count; ++index) call(body, index);
    return;
  }
  // Neighbouring indices share cache lines and prefetch streams, so a thread takes several.
  [[maybe_unused]] const i64 batch = std::clamp<i64>(count / (16 * threads), 1, 16);
  std::exception_ptr failure;
#pragma omp parallel for schedule(dynamic, batch) num_threads(threads)
  for (i64 index = 0; index < count; ++index) {
    try {
      call(body, index);
    } catch (...) {
#pragma omp critical(espalier_failure)
      if (!failure) failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace espalier::detail
