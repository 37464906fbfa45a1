#include "cuda/device_kernel.hpp"

#include <atomic>
#include <limits>

#include "core/counters.hpp"
#include "cuda/nvtx.hpp"

namespace espalier::detail::cuda {
namespace {

class DeviceKernel final : public backend::Kernel {
 public:
  DeviceKernel(Gpu& gpu, const DeviceCode& code, const std::string& name)
      : gpu_(gpu), name_(name), launching_("launching " + name) {
    const CurrentContext current(gpu.context);
    if (!driver().is_capturing(gpu.stream())) gpu.retired.unload();
    const OutsideCapture outside;
    Driver::Handle& module = module_.front();
    Driver::Result result = Driver::kNoBinaryForGpu;
    if (!code.cubin.empty()) result = driver().load_module(&module, code.cubin.data());
    if (result == Driver::kNoBinaryForGpu) result = driver().load_module(&module, code.ptx.data());
    driver().check(result, "loading " + name);
    driver().check(driver().function(&function_, module, name.c_str()), "finding " + name);
  }
  DeviceKernel(const DeviceKernel&) = delete;
  ~DeviceKernel() override { gpu_.retired.retire(module_); }

  void launch(const void* arguments, BufferUses buffers, i64 rows,
              const templates::LaunchShape& shape) const override {
    const i64 blocks = shape.blocks(rows);
    if (blocks > std::numeric_limits<int>::max()) {
      fail("cuda", launching_, " needs ", blocks, " blocks, and the limit is 2^31 - 1");
    }
    if (shape.scratch_bytes > shared_limit_.load(std::memory_order_acquire))
      allow(shape.scratch_bytes);
    const NvtxRange range(name_);
    void* parameter = const_cast<void*>(arguments);
    const auto queue = [&](Driver::Handle stream) {
      return driver().launch(function_, unsigned(blocks), 1, 1, shape.threads, 1, 1,
                             unsigned(shape.scratch_bytes), stream, &parameter, nullptr);
    };
    gpu_.submit(launching_, buffers, queue, this);
    counters.launches.fetch_add(1, std::memory_order_relaxed);
  }

 private:
  /// Raises the kernel's limit of dynamic shared memory. Even a request below 48 KB may need this,
  /// because static shared memory counts towards the default limit.
  void allow(std::size_t shared_bytes) const {
    const std::lock_guard lock(mutex_);
    if (shared_bytes <= shared_limit_) return;
    const CurrentContext current(gpu_.context);
    driver().check(
        driver().set_attribute(function_, Driver::kDynamicSharedLimit, int(shared_bytes)),
        launching_);
    shared_limit_ = shared_bytes;
  }

  Gpu& gpu_;
  RetiredModules::Module module_{nullptr};
  Driver::Handle function_ = nullptr;
  std::string name_, launching_;
  mutable std::mutex mutex_;
  mutable std::atomic<std::size_t> shared_limit_ = 0;
};

}  // namespace

backend::KernelPtr load_on_gpu(Gpu& gpu, const DeviceCode& code, const std::string& name) {
  return std::make_shared<DeviceKernel>(gpu, code, name);
}

}  // namespace espalier::detail::cuda
