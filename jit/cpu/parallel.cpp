#include "cpu/parallel.hpp"

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <future>
#include <vector>

#include "core/fork.hpp"
#include "core/sanitizers.hpp"
#include "core/text.hpp"

namespace espalier::detail::cpu {
namespace {

using Call = void (*)(const void* body, i64 index);

/// Replaces OpenMP under TSan, which cannot see libgomp's barriers. Indices are assigned
/// round-robin, so that neighbours always run on different threads and a race between them is
/// detected whatever the timing.
[[maybe_unused]] void run_on_plain_threads(int threads, i64 count, Call call, const void* body) {
  const auto run_part = [=](int first) {
    for (i64 index = first; index < count; index += threads) call(body, index);
  };
  std::vector<std::future<void>> others;
  for (int first = 1; first < threads && first < count; ++first) {
    others.push_back(std::async(std::launch::async, run_part, first));
  }
  run_part(0);
  for (std::future<void>& other : others) other.get();
}

/// Each thread starts on its own range of the indices, and then helps with the others'. So it meets
/// the same rows in one kernel after another, and finds a small tensor in its own cache.
[[maybe_unused]] void run_on_openmp(int threads, i64 count, Call call, const void* body) {
  constexpr int kMostRanges = 64;
  struct alignas(64) Cursor {
    i64 next;
  } cursors[kMostRanges];
  const int ranges = int(std::min<i64>({threads, kMostRanges, count}));
  const auto start = [=](int range) { return count * range / ranges; };
  for (int range = 0; range < ranges; ++range) cursors[range].next = start(range);
  // Neighbouring indices share cache lines and prefetch streams, so a thread takes several.
  const i64 batch = std::clamp<i64>(count / (16 * i64{threads}), 1, 16);
  const auto run_range = [&](int range) {
    const std::atomic_ref next(cursors[range].next);
    for (const i64 last = start(range + 1); next.load(std::memory_order_relaxed) < last;) {
      const i64 first = next.fetch_add(batch, std::memory_order_relaxed);
      for (i64 index = first; index < std::min(first + batch, last); ++index) call(body, index);
    }
  };
  std::exception_ptr failure;
#pragma omp parallel num_threads(threads)
  try {
    for (int turn = 0; turn < ranges; ++turn) run_range((omp_get_thread_num() + turn) % ranges);
  } catch (...) {
#pragma omp critical(espalier_failure)
    if (!failure) failure = std::current_exception();
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace

int thread_count() {
  // libgomp's threads do not survive a fork, and a child that waits for them hangs.
  if (fork_generation() > 0) return 1;
  // One thread would leave TSan nothing to check.
  const int fewest = kThreadSanitizer && environment("OMP_NUM_THREADS").empty() ? 2 : 1;
  return std::max(omp_get_max_threads(), fewest);
}

void run_in_parallel(i64 count, Call call, const void* body) {
  const int threads = thread_count();
  if (threads == 1 || count <= 1) {
    for (i64 index = 0; index < count; ++index) call(body, index);
  } else if constexpr (kThreadSanitizer) {
    run_on_plain_threads(threads, count, call, body);
  } else {
    run_on_openmp(threads, count, call, body);
  }
}

}  // namespace espalier::detail::cpu
