#include "runtime/copies.hpp"

#include <unordered_set>

#include "kernels/copy.hpp"
#include "runtime/tasks.hpp"

namespace espalier::detail::runtime {

void copy_bytes(Device device, void* to, const void* from, std::size_t bytes) {
  const u64 bits = address(to) | address(from) | bytes;
  const i64 run = device.is_cpu() ? 1 << 16 : bits % 16 == 0 ? 16 : bits % 4 == 0 ? 4 : 1;
  run_task(device, ceil_div(i64(bytes), run),
           kernels::CopyBytes{static_cast<const kernels::u8*>(from), static_cast<kernels::u8*>(to),
                              i64(bytes), run},
           run);
}

BufferPtr copy_of(const Buffer& buffer, DType dtype) {
  BufferPtr copy = backend(buffer.device).allocate(buffer.bytes);
  if (dtype == boolean) {
    run_task(buffer.device, i64(buffer.bytes),
             kernels::CopyFlags{buffer.as<kernels::u8>(), copy->as<kernels::u8>()});
  } else {
    copy_bytes(buffer.device, copy->data, buffer.data, buffer.bytes);
  }
  return copy;
}

void copy_repeats(std::span<BufferPtr> results) {
  std::unordered_set<const Buffer*> seen;
  for (BufferPtr& result : results) {
    if (result.use_count() > 1 && !seen.insert(result.get()).second)
      result = copy_of(*result, uint8);
  }
}

BufferPtr frozen(const BufferPtr& buffer, DType dtype) {
  Exposure before = Exposure::none;
  if (buffer->exposure.compare_exchange_strong(before, Exposure::frozen)) return buffer;
  if (before == Exposure::frozen) return buffer;
  BufferPtr copy = copy_of(*buffer, dtype);
  if (!copy->may_change()) copy->exposure = Exposure::frozen;  // A graph's replays rewrite it.
  return copy;
}

}  // namespace espalier::detail::runtime
