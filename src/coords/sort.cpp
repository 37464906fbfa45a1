#include "coords/sort.hpp"

#include <utility>

#include "coords/radix_sort.hpp"
#include "kernels/coords/merge.hpp"
#include "runtime/tasks.hpp"

namespace espalier::detail {
namespace {

using kernels::Entry;

BufferPtr merge_sort(BufferPtr entries, i64 count) {
  using kernels::SortSpans;
  const Device device = entries->device;
  const i64 threads = ceil_div(count, SortSpans::kSpan) * SortSpans::kThreads;
  runtime::run_on_gpu(device, threads, SortSpans{entries->as<Entry>(), count});
  BufferPtr spare;
  for (i64 span = SortSpans::kSpan; span < count; span *= 2) {
    if (!spare) spare = runtime::allocate<Entry>(device, count);
    runtime::run_on_gpu(device, count,
                        kernels::MergeSpans{entries->as<Entry>(), spare->as<Entry>(), count, span});
    std::swap(entries, spare);
  }
  return entries;
}

}  // namespace

BufferPtr sort_entries(BufferPtr entries, i64 count) {
  if (count <= 1) return entries;
  const bool on_gpu = entries->device.is_cuda();
  return on_gpu ? merge_sort(std::move(entries), count) : radix_sort(std::move(entries), count);
}

BufferPtr rows_listed(const Buffer& entries, i64 count) {
  BufferPtr rows = runtime::allocate<int>(entries.device, count);
  runtime::run_task(entries.device, count, kernels::ListRows{entries.as<Entry>(), rows->as<int>()});
  return rows;
}

}  // namespace espalier::detail
