#include "cpu/cpu_backend.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <cwchar>

#include "core/counters.hpp"
#include "core/text.hpp"
#include "cpu/compiler.hpp"
#include "cpu/host_memory.hpp"
#include "cpu/parallel.hpp"

namespace espalier::detail::cpu {
namespace {

class HostKernel final : public backend::Kernel {
 public:
  using Function = void(const void* arguments, i64 block, void* scratch, i64 blocks);

  explicit HostKernel(LoadedFunction loaded)
      : loaded_(std::move(loaded)), function_(reinterpret_cast<Function*>(loaded_.get())) {}

  void launch(const void* arguments, BufferUses, i64 rows,
              const templates::LaunchShape& shape) const override {
    counters.launches.fetch_add(1, std::memory_order_relaxed);
    i64 blocks = shape.blocks(rows);
    if (shape.fewest_rows > 0)
      blocks =
          std::max(blocks, std::min(round_up(blocks, thread_count()), rows / shape.fewest_rows));
    parallel_for(blocks, [&](i64 block) {
      if (shape.scratch_bytes == 0) return function_(arguments, block, nullptr, blocks);
      // The best fit in the pool is usually the block that this thread just gave back.
      const HostBuffer scratch(shape.scratch_bytes);
      function_(arguments, block, scratch.data, blocks);
    });
  }

 private:
  LoadedFunction loaded_;
  Function* function_;
};

class HostEvent final : public backend::Event {
 public:
  double seconds_since(const backend::Event& earlier) const override {
    const auto passed = time_ - static_cast<const HostEvent&>(earlier).time_;
    return std::chrono::duration<double>(passed).count();
  }

 private:
  std::chrono::steady_clock::time_point time_ = std::chrono::steady_clock::now();
};

class CpuBackend final : public backend::Backend {
 public:
  std::string name() const override {
    const int threads = thread_count();
    return str("CPU (", set_.name, ", ", threads, threads == 1 ? " thread)" : " threads)");
  }
  templates::Target target() const override { return set_.target; }

  BufferPtr allocate(std::size_t bytes) override { return std::make_shared<HostBuffer>(bytes); }
  BufferPtr upload(const void* from, std::size_t bytes) override {
    BufferPtr buffer = allocate(bytes);
    download(buffer->data, from, bytes);
    return buffer;
  }
  void download(void* to, const void* from, std::size_t bytes) override {
    if (bytes > 0) std::memcpy(to, from, bytes);
  }
  void fill(int* to, int value, std::size_t count) override {
    constexpr i64 kChunk = 1 << 16;
    parallel_for(ceil_div(i64(count), kChunk), [=](i64 part) {
      const i64 first = part * kChunk;
      // wmemset uses the widest stores that this CPU has.
      static_assert(sizeof(wchar_t) == sizeof(int));
      std::wmemset(reinterpret_cast<wchar_t*>(to + first), wchar_t(value),
                   std::min(kChunk, i64(count) - first));
    });
  }
  void synchronize() override {}
  std::shared_ptr<const backend::Event> now() override { return std::make_shared<HostEvent>(); }

 private:
  backend::KernelPtr load(const std::string& text, const templates::KernelSource& source) override {
    return std::make_shared<HostKernel>(load_function(text, source.name, set_));
  }
  void compile_ahead(const Sources& sources) override { compile_together(sources, set_); }

  InstructionSet set_ = choose_instruction_set(has_compiler());
};

}  // namespace

backend::Backend& cpu_backend() {
  return never_destroyed([] { return new CpuBackend; });
}

}  // namespace espalier::detail::cpu
