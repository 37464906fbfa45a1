// Runs tasks, the kernels that build index maps and pack weights, on either device. See
// jit/kernels/task.hpp.
#pragma once

#include <algorithm>

#include "core/counters.hpp"
#include "cpu/parallel.hpp"
#include "kernels/task.hpp"
#include "runtime/devices.hpp"
#include "runtime/task_buffers.hpp"
#include "runtime/timed.hpp"

namespace espalier::detail::runtime {

void launch_task(Device device, const char* name, const char* file, const void* counted,
                 BufferUses buffers, i64 count);

/// Runs a task that has only a GPU implementation.
template <class Task>
void run_on_gpu(Device device, i64 count, const Task& task) {
  const kernels::Counted<Task> counted{count, task};
  if (count == 0) return;
  launch_task(device, Task::kName, Task::kFile, &counted, TaskBuffers(task).list(), count);
}

/// `task` is a copy, which no store can alias, so its fields stay in registers.
template <class Task>
void run_range(const Task task, i64 first, i64 last) {
  for (i64 index = first; index < last; ++index) task(index);
}

#ifdef __x86_64__
/// The library is built for any x86-64, so a task that is `kVectorised` is compiled again for AVX2.
template <class Task>
[[gnu::target("avx2"), gnu::flatten]] void run_range_on_avx2(const Task& task, i64 first,
                                                             i64 last) {
  run_range(task, first, last);
}
#endif

/// Calls `task(index)` for each index below `count`. `weight` is roughly how many elements one call
/// processes, which sets the chunk size on the CPU.
template <class Task>
void run_task(Device device, i64 count, const Task& task, i64 weight = 1) {
  if (count == 0) return;
  if (device.is_cuda()) return run_on_gpu(device, count, task);
  ++counters.launches;
  const Timed timed(device, Task::kName);
  const i64 chunk = ceil_div(16384, weight);
  cpu::parallel_for(ceil_div(count, chunk), [&](i64 block) {
    const i64 last = std::min(count, (block + 1) * chunk);
#ifdef __x86_64__
    if constexpr (requires { Task::kVectorised; }) {
      if (backend(device).target().lanes >= 8) return run_range_on_avx2(task, block * chunk, last);
    }
#endif
    run_range(task, block * chunk, last);
  });
}

/// How many consecutive elements one index should take: a GPU wants many threads, a CPU long loops.
inline i64 run_length(Device device, i64 on_gpu = 1) { return device.is_cuda() ? on_gpu : 2048; }

}  // namespace espalier::detail::runtime
