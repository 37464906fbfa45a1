#include "cuda/cuda_backend.hpp"

#include <array>
#include <atomic>
#include <optional>

#include "cuda/device_kernel.hpp"

namespace espalier {
namespace detail::cuda {
namespace {

/// sm_75 is the first architecture with `ldmatrix`.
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

/// The wgmma templates have not yet passed on real hardware, so they are not the default.
bool wants_wgmma() {
  const std::string wanted = environment("ESPALIER_MMA");
  if (!wanted.empty() && wanted != "mma" && wanted != "wgmma")
    fail("ESPALIER_MMA", "'", wanted, "' is neither mma nor wgmma");
  return wanted == "wgmma";
}

struct Cuda {
  unsigned generation = fork_generation();
  const Driver& api = driver();
  int gpus = [this] {
    int count = 0;
    api.check(api.init(0), "starting the driver");
    api.check(api.device_count(&count), "counting the GPUs");
    if (count == 0) fail("cuda", "the driver finds no GPU");
    architecture_of(api, 0);  // The default device must work.
    return count;
  }();
  Nvrtc nvrtc{[this] {
    int version = 0;
    api.check(api.version(&version), "asking the driver's version");
    return version / 1000;
  }()};
};

const Cuda& cuda() {
  const Cuda& instance = never_destroyed([] { return new Cuda; });
  if (instance.generation != fork_generation()) {
    fail("cuda",
         "the driver was started before this process was forked, and does not survive that");
  }
  return instance;
}

/// The primary context is the one that the CUDA runtime API and PyTorch use.
Driver::Handle primary_context(int index) {
  int gpu = 0;
  Driver::Handle context = nullptr;
  driver().check(driver().device(&gpu, index), "opening the GPU");
  driver().check(driver().retain_context(&context, gpu), "making the primary context");
  return context;
}

struct PointerFacts {
  unsigned type = 0, managed = 0;
  int gpu = 0;
};

/// cuda.h allows either an error or zeros for a pointer that the driver does not know.
std::optional<PointerFacts> facts_of(const void* data) {
  PointerFacts facts;
  std::array attributes{Driver::kMemoryType, Driver::kIsManaged, Driver::kDeviceOrdinal};
  std::array<void*, 3> answers{&facts.type, &facts.managed, &facts.gpu};
  const Driver::Result result = driver().pointer_attributes(attributes.size(), attributes.data(),
                                                            answers.data(), address(data));
  return result == 0 ? std::optional(facts) : std::nullopt;
}

bool is_pageable(const void* host) { return facts_of(host).value_or(PointerFacts{}).type == 0; }

/// Lets `check_location` avoid loading the driver in a program that uses only the CPU.
constinit std::atomic<bool> any_gpu_is_open{false};

class DeviceEvent final : public backend::Event {
 public:
  explicit DeviceEvent(const Gpu& gpu) : context_(gpu.context) {
    const CurrentContext current(context_);
    Driver::Handle event = nullptr;
    driver().check(driver().create_event(&event, 0), "making an event");
    event_.reset(event);
    driver().check(driver().record_event(event, gpu.stream()), "recording an event");
  }

  double seconds_since(const backend::Event& earlier) const override {
    void *const start = static_cast<const DeviceEvent&>(earlier).event_.get(), *end = event_.get();
    const CurrentContext current(context_);
    const OutsideCapture outside;
    for (void* event : {start, end}) {
      driver().check(driver().synchronize_event(event), "waiting for the GPU");
    }
    float milliseconds = 0;
    driver().check(graph_driver().elapsed_time(&milliseconds, start, end), "timing the GPU");
    return milliseconds * 1e-3;
  }

 private:
  Driver::Handle context_;
  std::unique_ptr<void, Driver::Result (*)(void*)> event_{nullptr, driver().destroy_event};
};

class CudaBackend final : public backend::Backend {
 public:
  explicit CudaBackend(int index)
      : target_{.cuda = true, .architecture = architecture_of(driver(), index)},
        gpu_(Device::cuda(index), primary_context(index)) {
    const Driver& api = driver();
    target_.multiprocessors = attribute_of(api, index, Driver::kMultiprocessors);
    target_.wgmma = wants_wgmma() && target_.architecture == 90;
    target_.shared_bytes = attribute_of(api, index, Driver::kMostSharedBytes);
    int gpu = 0;
    std::array<char, 256> model{};
    api.check(api.device(&gpu, index), "opening the GPU");
    api.check(api.device_name(model.data(), model.size() - 1, gpu), "naming the GPU");
    name_ = model.data();
    any_gpu_is_open = true;
  }

  Gpu& gpu() { return gpu_; }
  std::string name() const override { return name_; }
  templates::Target target() const override { return target_; }

  BufferPtr allocate(std::size_t bytes) override {
    if (const auto capture = gpu_.captures.of(gpu_.stream())) return capture->allocate(bytes);
    gpu_.collect();
    return gpu_.memory.allocate(gpu_.memory.source_for(gpu_.stream()), bytes);
  }

  // Copies that may block are made outside `submit`, whose lock would stall other threads'
  // launches.
  BufferPtr upload(const void* from, std::size_t bytes) override {
    if (bytes == 0) return allocate(0);
    const CurrentContext current(gpu_.context);
    if (gpu_.captures.of(gpu_.stream())) return upload_now(from, bytes);
    BufferPtr buffer = allocate(bytes);
    if (is_pageable(from)) {
      gpu_.staging.upload(chosen_stream(gpu_.device), buffer->data, from, bytes);
      return buffer;
    }
    // Pinned memory needs no staging. But the driver reads it only when the copy runs, so we must
    // wait for the copy before the caller may reuse it.
    gpu_.touch(buffer->data);
    const OutsideCapture outside;
    driver().check(driver().upload(address(buffer->data), from, bytes, gpu_.stream()),
                   "copying to the GPU");
    gpu_.touch(buffer->data);
    synchronize();
    return buffer;
  }

  void download(void* to, const void* from, std::size_t bytes) override {
    if (bytes == 0) return;
    gpu_.refuse_capture(
        "reading from the GPU, as to_vector, item and the making of a coordinate set do,");
    gpu_.touch(from);
    const CurrentContext current(gpu_.context);
    const OutsideCapture outside;
    driver().check(driver().download(to, address(from), bytes, gpu_.stream()),
                   "copying from the GPU");
    synchronize();
  }

  void fill(int* to, int value, std::size_t count) override {
    if (count == 0) return;
    gpu_.submit("filling memory", std::array{BufferUse{to, true}}, [&](Driver::Handle stream) {
      return driver().fill(address(to), unsigned(value), count, stream);
    });
  }

  void synchronize() override {
    gpu_.refuse_capture("waiting for the GPU");
    const CurrentContext current(gpu_.context);
    gpu_.order.synchronize(chosen_stream(gpu_.device));
    gpu_.collect();
  }

  // A stream runs one launch at a time, so all of its launches can use the same counters.
  BufferPtr zeroed_counters(std::size_t count) override {
    constexpr std::size_t kMostStreams = 64;
    const auto capture = gpu_.captures.of(gpu_.stream());
    const auto slot = [&]() -> BufferPtr& {
      return capture ? capture->zeros : zeros_[gpu_.stream()];
    };
    std::unique_lock lock(mutex_);
    if (const BufferPtr& kept = slot(); kept && kept->bytes >= count * sizeof(int)) return kept;
    lock.unlock();
    BufferPtr zeros = backend::Backend::zeroed_counters(count), former = zeros;
    decltype(zeros_) dropped;
    lock.lock();
    if (zeros_.size() > kMostStreams) dropped.swap(zeros_);  // Most are of destroyed streams.
    std::swap(slot(), former);
    lock.unlock();
    return zeros;
  }

  void hand_over(const Buffer& buffer) override {
    gpu_.touch(buffer.data);
    gpu_.order.note_export(buffer.data);
  }

  std::shared_ptr<const void> borrow(const Buffer& memory,
                                     std::shared_ptr<const void> owner) override {
    return gpu_.loans.borrow(memory.data, memory.bytes, std::move(owner));
  }

  std::shared_ptr<const backend::Event> now() override {
    return gpu_.captures.of(gpu_.stream()) ? nullptr : std::make_shared<DeviceEvent>(gpu_);
  }

 private:
  backend::KernelPtr load(const std::string& text, const templates::KernelSource& source) override {
    const DeviceCode code =
        cuda().nvrtc.compile(text, source.name, target_.architecture, source.architecture_specific);
    return load_on_gpu(gpu_, code, source.name);
  }

  /// Uploads immediately, outside the capture. A captured copy would read the host memory at each
  /// replay, long after it was freed.
  BufferPtr upload_now(const void* from, std::size_t bytes) {
    BufferPtr buffer = gpu_.memory.allocate(gpu_.memory.new_arena(), bytes);
    const OutsideCapture outside;
    const PrivateStream stream;
    driver().check(driver().upload(address(buffer->data), from, bytes, stream.handle()),
                   "copying to the GPU");
    driver().check(driver().synchronize(stream.handle()), "waiting for the GPU");
    return buffer;
  }

  templates::Target target_;
  std::string name_;
  Gpu gpu_;
  std::mutex mutex_;
  std::map<Driver::Handle, BufferPtr> zeros_;
};

}  // namespace

int count_gpus() { return cuda().gpus; }

backend::Backend& cuda_backend(int index) {
  if (index >= count_gpus()) {
    fail("cuda", "there is no device cuda:", index, "; the driver finds ", count_gpus());
  }
  static const auto* const backends = new Once<CudaBackend*>[count_gpus()];
  return *backends[index].get([&] { return new CudaBackend(index); });
}

void check_location(std::string_view op, const void* data, Device device) {
  if (!any_gpu_is_open) return;
  // Memory allocated on a capturing stream does not exist until the graph runs, so skip the check.
  if (Gpu* gpu = device.is_cuda() ? &gpu_of(op, device) : nullptr) {
    if (gpu->captures.of(gpu->stream())) return;
  }
  const std::optional<PointerFacts> facts = facts_of(data);
  if (!facts || facts->managed != 0) return;
  const bool on_gpu = facts->type == Driver::kDeviceMemory, pinned = !on_gpu && facts->type != 0;
  const Device found = on_gpu ? Device::cuda(facts->gpu) : Device::cpu();
  if (!pinned && found != device)
    fail(op, "the device is ", device, ", but the memory is on ", found);
}

Gpu& gpu_of(std::string_view op, Device device) {
  if (device.is_cpu()) fail(op, "the device must be a GPU, but is cpu");
  return static_cast<CudaBackend&>(cuda_backend(device.index())).gpu();
}

}  // namespace detail::cuda

void set_cuda_allocator(Device device, CudaAllocator allocator) {
  constexpr std::string_view kOp = "set_cuda_allocator";
  if (!allocator.allocate != !allocator.deallocate) {
    detail::fail(kOp, "an allocator needs both allocate and deallocate, but has only one");
  }
  detail::cuda::gpu_of(kOp, device).memory.set_allocator(std::move(allocator));
}

CudaMemoryStats cuda_memory_stats(Device device) {
  if (device.is_cpu()) return {};
  return detail::cuda::gpu_of("cuda_memory_stats", device).memory.stats();
}

void cuda_empty_cache(Device device) {
  if (device.is_cpu()) return;
  detail::cuda::Gpu& gpu = detail::cuda::gpu_of("cuda_empty_cache", device);
  if (!gpu.captures.of(gpu.stream())) gpu.collect();
  gpu.memory.empty_cache();
}

}  // namespace espalier
