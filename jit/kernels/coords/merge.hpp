// A merge sort for GPUs. It compares whole entries, so the host need not know the keys' range.
#pragma once

#include "kernels/coords/probe.hpp"

namespace espalier::kernels {

/// Sorts each span of `kSpan` entries with a bitonic network. The task must be launched on whole
/// blocks, one for each span. Each thread keeps `kOwn` adjacent entries in registers, so only 6 of
/// the network's 55 steps need shared memory.
struct SortSpans {
  ES_TASK(SortSpans, "coords/merge.hpp");
  static constexpr int kSpan = 1024, kThreads = 256, kOwn = kSpan / kThreads;
  Entry* entries;
  i64 count;

#ifdef __CUDACC__
  using Own = Entry[kOwn];

  /// One compare-exchange step with the thread `threadIdx.x ^ apart`.
  ES_FN static void across_threads(Own& own, u32 apart, bool ascending) {
    __shared__ Entry passed[kOwn][kThreads];
    Own theirs;
    if (apart < 32) {
      ES_UNROLL
      for (int i = 0; i < kOwn; ++i) {
        theirs[i] = {__shfl_xor_sync(~0u, own[i].key, apart),
                     __shfl_xor_sync(~0u, own[i].item, apart),
                     __shfl_xor_sync(~0u, own[i].row, apart)};
      }
    } else {
      __syncthreads();
      ES_UNROLL
      for (int i = 0; i < kOwn; ++i) deposit(&passed[i][threadIdx.x], own[i]);
      __syncthreads();
      ES_UNROLL
      for (int i = 0; i < kOwn; ++i) theirs[i] = fetch(&passed[i][threadIdx.x ^ apart]);
    }
    const bool keeps_smaller = ascending == ((threadIdx.x & apart) == 0);
    ES_UNROLL
    for (int i = 0; i < kOwn; ++i) {
      if (precedes(theirs[i], own[i]) == keeps_smaller) own[i] = theirs[i];
    }
  }

  /// The last steps in making sorted runs of `merged` entries, which compare a thread's own
  /// entries.
  ES_FN static void within_thread(Own& own, u32 merged) {
    ES_UNROLL
    for (int distance = kOwn / 2; distance > 0; distance /= 2) {
      if (distance >= merged) continue;
      ES_UNROLL
      for (int i = 0; i < kOwn; ++i) {
        if ((i & distance) != 0) continue;
        const Entry low = own[i], high = own[i + distance];
        const bool ascending = ((threadIdx.x * kOwn + i) & merged) == 0;
        if (precedes(high, low) == ascending) own[i] = high, own[i + distance] = low;
      }
    }
  }

  ES_FN void operator()(i64 index) const {
    Entry* span = entries + index / kThreads * kSpan;
    const u32 size = smaller<i64>(entries + count - span, kSpan), first = threadIdx.x * kOwn;
    Own own;
    ES_UNROLL
    for (int i = 0; i < kOwn; ++i) own[i] = fetch(span, first + i, size);

    // Coordinates often come sorted.
    bool disordered = precedes(fetch(span, first + kOwn, size), own[kOwn - 1]);
    ES_UNROLL
    for (int i = 1; i < kOwn; ++i) disordered |= precedes(own[i], own[i - 1]);
    if (!__syncthreads_or(disordered)) return;

#pragma unroll 1
    for (u32 merged = 2; merged < 2 * size; merged *= 2) {
#pragma unroll 1
      for (u32 apart = merged / kOwn / 2; apart > 0; apart /= 2) {
        across_threads(own, apart, (first & merged) == 0);
      }
      within_thread(own, merged);
    }
    ES_UNROLL
    for (int i = 0; i < kOwn; ++i) {
      if (first + i < size) deposit(span + first + i, own[i]);
    }
  }
#endif
};

/// Merges sorted spans in pairs: each entry finds its rank in the other span.
struct MergeSpans {
  ES_TASK(MergeSpans, "coords/merge.hpp");
  const Entry* from;
  Entry* to;
  i64 count, span;

#ifdef __CUDACC__
  ES_FN void operator()(i64 at) const {
    const Entry entry = fetch(from + at);
    const i64 left = at & ~(2 * span - 1), right = left + span;
    if (right < count && precedes(fetch(from + right), fetch(from + right - 1))) {
      const bool on_left = at < right;
      const i64 others = on_left ? smaller(span, count - right) : span;
      at += bisect(from + (on_left ? right : left), 0, others, entry) - (on_left ? 0 : span);
    }
    deposit(to + at, entry);
  }
#endif
};

}  // namespace espalier::kernels
