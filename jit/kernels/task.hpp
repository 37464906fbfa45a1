// Tasks are the kernels that build index maps and pack weights. A task is a plain struct whose call
// operator does the work for one index, and the runtime calls it for a range of indices in
// parallel. The library compiles it in for the CPU, and NVRTC compiles the same file for a GPU.
#pragma once

#include "kernels/base.hpp"

/// Says where a task is defined, relative to this folder.
#define ES_TASK(name, file) static constexpr const char *kName = #name, *kFile = "kernels/" file

#define ES_TASK_KERNEL(name, Task)                                                     \
  extern "C" __global__ void __launch_bounds__(256) name(const Counted<Task> launch) { \
    const i64 index = i64(blockIdx.x) * 256 + threadIdx.x;                             \
    if (index < launch.count) launch.task(index);                                      \
  }

namespace espalier::kernels {

template <class Task>
struct Counted {
  i64 count;
  Task task;
};

/// The initial value of a task's `fault`. A task that finds bad input records its index there with
/// `lower_to`, so the host sees the first bad index whatever order the threads ran in.
constexpr int kNoFault = 0x7fffffff;

/// Sets `*target` to the smaller of itself and `value`, atomically. Most calls only read.
ES_FN void lower_to(int* target, int value) {
#ifdef __CUDACC__
  if (value < *static_cast<volatile int*>(target)) atomicMin(target, value);
#else
  int seen = __atomic_load_n(target, __ATOMIC_RELAXED);
  while (value < seen && !__atomic_compare_exchange_n(target, &seen, value, true, __ATOMIC_RELAXED,
                                                      __ATOMIC_RELAXED)) {
  }
#endif
}

/// Binary search for the first index in [first, last) at which `before` is false, or else `last`.
/// `before` must be true up to some index, and false from there on.
template <class Before>
ES_FN i64 partition_point(i64 first, i64 last, Before before) {
  while (first < last) {
    const i64 middle = (first + last) / 2;
    if (before(middle)) {
      first = middle + 1;
    } else {
      last = middle;
    }
  }
  return first;
}

}  // namespace espalier::kernels
