// A merge sort for GPUs. It compares whole entries, so the host need not know the keys' range.
#pragma once

#include "kernels/space/entry.hpp"

namespace espalier::kernels {

/// Sorts each `kSpan` entries in shared memory, by a bitonic network. The indices are the threads
/// of whole blocks, `kSpan` entries to a block.
struct SortSpans {
  ES_TASK(SortSpans, "space/merge.hpp");
  static constexpr int kSpan = 1024, kThreads = 256;
  Entry* entries;
  i64 count;

#ifdef __CUDACC__
  ES_FN void operator()(i64 index) const {
    __shared__ Entry span[kSpan];
    Entry* own = entries + index / kThreads * kSpan;
    const int size = int(smaller<i64>(entries + count - own, kSpan));
    for (int i = threadIdx.x; i < size; i += kThreads) span[i] = own[i];
    // Every comparison puts the smaller entry first, so places past the end can be left out.
    for (int merged = 2; merged < 2 * size; merged *= 2) {
      for (int distance = merged / 2; distance > 0; distance /= 2) {
        __syncthreads();
        for (int pair = threadIdx.x; pair < smaller(size, kSpan / 2); pair += kThreads) {
          const int low = 2 * pair - (pair & (distance - 1));
          const int high = low ^ (distance == merged / 2 ? merged - 1 : distance);
          if (high >= size) continue;
          const Entry a = span[low], b = span[high];
          if (b < a) span[low] = b, span[high] = a;
        }
      }
    }
    __syncthreads();
    for (int i = threadIdx.x; i < size; i += kThreads) own[i] = span[i];
  }
#endif
};

/// Merges sorted spans in pairs: each entry finds its rank in the other span.
struct MergeSpans {
  ES_TASK(MergeSpans, "space/merge.hpp");
  const Entry* from;
  Entry* to;
  i64 count, span;

  ES_FN void operator()(i64 at) const {
    const Entry entry = from[at];
    const i64 own = at & ~(span - 1), other = smaller(own ^ span, count);
    const i64 rank = partition_point(other, smaller(other + span, count),
                                     [&](i64 there) { return from[there] < entry; });
    to[(own & ~span) + (at - own) + (rank - other)] = entry;
  }
};

}  // namespace espalier::kernels
