// All work goes to the default stream of the device's primary context. So it is ordered, and a
// buffer can be handed out again as soon as it is freed, while kernels that use it are queued.
#include "cuda/cuda_backend.hpp"

#include <array>
#include <atomic>
#include <limits>

#include "backend/pool.hpp"
#include "core/counters.hpp"
#include "cuda/driver.hpp"
#include "cuda/nvrtc.hpp"

namespace espalier::detail {
namespace {

constexpr Driver::Handle kStream = nullptr;

/// The first with `ldmatrix`.
constexpr int kOldestArchitecture = 75;

int attribute_of(const Driver& api, int index, int attribute) {
  int gpu = 0, value = 0;
  api.check(api.device(&gpu, index), "opening the GPU");
  api.check(api.device_attribute(&value, attribute, gpu), "querying the GPU");
  return value;
}

/// Throws for a GPU that is too old.
int architecture_of(const Driver& api, int index) {
  const int architecture = 10 * attribute_of(api, index, Driver::kCapabilityMajor) +
                           attribute_of(api, index, Driver::kCapabilityMinor);
  if (architecture < kOldestArchitecture) {
    fail("cuda", "a GPU must be sm_", kOldestArchitecture, " or later, but cuda:", index, " is sm_",
         architecture);
  }
  return architecture;
}

struct Cuda {
  Driver driver;
  int gpus = [this] {
    int count = 0;
    driver.check(driver.init(0), "starting the driver");
    driver.check(driver.device_count(&count), "counting the GPUs");
    if (count == 0) fail("cuda", "the driver finds no GPU");
    architecture_of(driver, 0);  // The default device must work.
    return count;
  }();
  Nvrtc nvrtc{[this] {
    int version = 0;
    driver.check(driver.version(&version), "asking the driver's version");
    return version / 1000;
  }()};
};

const Cuda& cuda() {
  static const auto* const instance = new Cuda;
  return *instance;
}

const Driver& driver() { return cuda().driver; }

/// Makes a context current for a scope, and leaves the thread as it found it.
class Current {
 public:
  explicit Current(Driver::Handle context) {
    driver().check(driver().push_context(context), "entering the context");
  }
  Current(const Current&) = delete;
  ~Current() {
    Driver::Handle left = nullptr;
    driver().pop_context(&left);
  }
};

bool is_pageable(const void* host) {
  int attribute = Driver::kMemoryType;
  unsigned type = 0;
  void* answer = &type;
  // cuda.h allows either an error or a zero for a pointer that the driver does not know.
  return driver().pointer_attributes(1, &attribute, &answer, address(host)) != 0 || type == 0;
}

class DeviceKernel final : public Kernel {
 public:
  DeviceKernel(Driver::Handle context, const DeviceCode& code, const std::string& name)
      : context_(context), launching_("launching " + name) {
    const Current current(context);
    Driver::Handle module = nullptr;
    Driver::Result result = Driver::kNoBinaryForGpu;
    if (!code.cubin.empty()) result = driver().load_module(&module, code.cubin.data());
    if (result == Driver::kNoBinaryForGpu) result = driver().load_module(&module, code.ptx.data());
    driver().check(result, "loading " + name);
    driver().check(driver().function(&function_, module, name.c_str()), "finding " + name);
  }

  void launch(const void* arguments, i64 rows, const Blocking& blocking) const override {
    const i64 blocks = blocking.blocks(rows);
    if (blocks > std::numeric_limits<int>::max()) {
      fail("cuda", launching_, " needs ", blocks, " blocks, and the limit is 2^31 - 1");
    }
    void* parameter = const_cast<void*>(arguments);
    const Current current(context_);
    if (blocking.scratch_bytes > shared_limit_) {
      driver().check(driver().set_attribute(function_, Driver::kDynamicSharedLimit,
                                            int(blocking.scratch_bytes)),
                     launching_);
      shared_limit_ = blocking.scratch_bytes;
    }
    driver().check(driver().launch(function_, unsigned(blocks), 1, 1, blocking.threads, 1, 1,
                                   unsigned(blocking.scratch_bytes), kStream, &parameter, nullptr),
                   launching_);
    counters.launches.fetch_add(1, std::memory_order_relaxed);
  }

 private:
  Driver::Handle context_, function_ = nullptr;
  std::string launching_;
  mutable std::atomic<std::size_t> shared_limit_{Driver::kDefaultSharedBytes};
};

class DeviceBuffer : public Buffer {
 public:
  DeviceBuffer(Pool& pool, Device owner, std::size_t size) : pool_(pool) {
    device = owner;
    bytes = size;
    if (size == 0) return;
    block_ = pool.take(size);
    data = block_.data;
    if (data == nullptr)
      fail("allocate", "out of memory on ", owner, ", asking for ", size, " bytes");
  }
  DeviceBuffer(const DeviceBuffer&) = delete;
  ~DeviceBuffer() {
    if (data != nullptr) pool_.give(block_);
  }

 private:
  Pool& pool_;
  Pool::Block block_;
};

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(int index) : device_(Device::cuda(index)) {
    const Driver& api = driver();
    target_.architecture = architecture_of(api, index);
    target_.multiprocessors = attribute_of(api, index, Driver::kMultiprocessors);
    target_.shared_bytes = attribute_of(api, index, Driver::kMostSharedBytes);
    int gpu = 0;
    std::array<char, 256> model{};
    api.check(api.device(&gpu, index), "opening the GPU");
    api.check(api.device_name(model.data(), model.size() - 1, gpu), "naming the GPU");
    api.check(api.retain_context(&context_, gpu), "making the primary context");
    name_ = model.data();
  }

  std::string name() const override { return name_; }
  Target target() const override { return target_; }

  BufferPtr allocate(std::size_t bytes) override {
    return std::make_shared<DeviceBuffer>(pool_, device_, bytes);
  }

  void upload(void* to, const void* from, std::size_t bytes) override {
    if (bytes == 0) return;
    const Current current(context_);
    driver().check(driver().upload(address(to), from, bytes, kStream), "copying to the GPU");
    // The driver has read pageable memory by now, but reads pinned memory when the copy runs.
    if (!is_pageable(from)) synchronize();
  }

  void download(void* to, const void* from, std::size_t bytes) override {
    if (bytes == 0) return;
    const Current current(context_);
    driver().check(driver().download(to, address(from), bytes, kStream), "copying from the GPU");
    driver().check(driver().synchronize(kStream), "waiting for the GPU");
  }

  void fill(int* to, int value, std::size_t count) override {
    if (count == 0) return;
    const Current current(context_);
    driver().check(driver().fill(address(to), unsigned(value), count, kStream), "filling memory");
  }

  void synchronize() override {
    const Current current(context_);
    driver().check(driver().synchronize(kStream), "waiting for the GPU");
  }

 private:
  std::unique_ptr<const Kernel> load(const std::string& text, const std::string& name) override {
    return std::make_unique<DeviceKernel>(
        context_, cuda().nvrtc.compile(text, name, target_.architecture), name);
  }

  void* obtain(std::size_t bytes) const {
    const Current current(context_);
    Driver::Address data = 0;
    const Driver::Result result = driver().allocate(&data, bytes);
    if (result == Driver::kOutOfMemory) return nullptr;
    driver().check(result, "allocating");
    return reinterpret_cast<void*>(data);
  }

  // Destructors call this, perhaps after the driver has shut down, so it reports nothing.
  void release(void* data) const noexcept {
    if (driver().push_context(context_) != 0) return;
    driver().synchronize(kStream);  // Freeing is not promised to wait for queued kernels.
    driver().free(address(data));
    Driver::Handle left = nullptr;
    driver().pop_context(&left);
  }

  Device device_;
  Driver::Handle context_ = nullptr;
  Target target_{.cuda = true};
  std::string name_;
  Pool pool_{[this](std::size_t bytes) { return obtain(bytes); },
             [this](void* data) { release(data); }};
};

}  // namespace

int count_gpus() { return cuda().gpus; }

Backend& cuda_backend(int index) {
  if (index >= count_gpus()) {
    fail("cuda", "there is no device cuda:", index, "; the driver finds ", count_gpus());
  }
  static const auto* const backends = new Once<CudaBackend*>[count_gpus()];
  return *backends[index].get([&] { return new CudaBackend(index); });
}

}  // namespace espalier::detail
