#include "runtime/tasks.hpp"

#include "core/text.hpp"

namespace espalier::detail::runtime {

void launch_task(Device device, const char* name, const char* file, const void* counted,
                 BufferUses buffers, i64 count) {
  const auto& loaded = never_destroyed(
      [] { return new Memo<std::pair<int, std::string_view>, backend::KernelPtr>; });
  const backend::KernelPtr& kernel = loaded.get({device.index(), name}, [&] {
    const std::string function = str("es_", name);
    return backend(device).kernel(
        {function, file, str("ES_TASK_KERNEL(", function, ", ", name, ")\n")});
  });
  const Timed timed(device, name);
  kernel->launch(counted, buffers, count, {.rows = 256, .threads = 256});
}

}  // namespace espalier::detail::runtime
