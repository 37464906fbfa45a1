#include "runtime/batch.hpp"

#include "kernels/statement.hpp"
#include "runtime/devices.hpp"
#include "runtime/timed.hpp"

namespace espalier::detail::runtime {

const backend::Kernel& BatchKernel::get(const Program& program, Device device) const {
  return *kernel_.get([&] {
    backend::Backend& runner = backend(device);
    return runner.kernel(
        templates::emit(program, fusion_, runner.target(), 0, /*batched=*/true).source);
  });
}

void Batch::add(std::span<const std::byte> arguments, BufferUses uses, i64 rows,
                std::size_t bytes_used) {
  arguments_.insert(arguments_.end(), arguments.begin(), arguments.end());
  uses_.insert(uses_.end(), uses.begin(), uses.end());
  first_blocks_.push_back(first_blocks_.back() + routine_.shape.blocks(rows));
  bytes_used_ += bytes_used;
}

void Batch::launch(const backend::Kernel& kernel, Device device) {
  const i64 calls = std::ssize(first_blocks_) - 1, bytes = std::ssize(arguments_);
  if (calls == 0) return;
  const auto starts = std::as_bytes(std::span(first_blocks_));
  arguments_.insert(arguments_.end(), starts.begin(), starts.end());
  const BufferPtr table = upload(device, arguments_);
  uses_.push_back({table->data, false});
  const kernels::BatchTable batch{table->as<char>(), table->as<i64>() + bytes / sizeof(i64), calls,
                                  bytes / calls};
  const Timed timed(device, routine_.name, bytes_used_);
  kernel.launch(&batch, uses_, first_blocks_.back(), {.threads = routine_.shape.threads});
}

}  // namespace espalier::detail::runtime
