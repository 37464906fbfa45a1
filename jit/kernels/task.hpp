// Tasks: the kernels that build maps and pack weights. A task is a plain struct whose call operator
// does the work for one index. The library compiles it in for the CPU and gives the same file to
// NVRTC for a GPU.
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

/// What a task's report holds until `lower_to` notes the first place at fault.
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

/// The first index in [first, last) of which `before` is false. It must be true of all before it.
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
