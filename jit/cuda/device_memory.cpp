#include "cuda/device_memory.hpp"

#include <utility>

#include "backend/backend.hpp"

namespace espalier::detail::cuda {
namespace {

class DeviceBuffer : public TrackedBuffer {
 public:
  DeviceBuffer(StreamOrder& order, SourcePtr from) : source(std::move(from)), order_(order) {}
  DeviceBuffer(const DeviceBuffer&) = delete;
  ~DeviceBuffer() {
    if (data != nullptr) order_.vacate(data);
    if (block_.data != nullptr) source->give(block_, exported);
  }

  bool take(std::size_t size) {
    block_ = source->take(size, chosen_stream(device).handle);
    if (block_.data == nullptr) return false;
    order_.track(block_.data, block_.bytes, this);
    data = block_.data;
    bytes = size;
    return true;
  }

  const SourcePtr source;

 private:
  StreamOrder& order_;
  backend::Pool::Block block_;
};

}  // namespace

class DeviceMemory::Pooled final : public MemorySource {
 public:
  explicit Pooled(DeviceMemory& memory)
      : pool_({[&memory](std::size_t bytes) { return memory.obtain(bytes); },
               [&memory](backend::Pool::Block segment) { memory.release({segment}); },
               [&memory](Driver::Handle stream) {
                 const CurrentContext current(memory.context_);
                 return memory.order_.is_idle(stream);
               }}) {}

  backend::Pool::Block take(std::size_t bytes, Driver::Handle stream) override {
    return pool_.take(bytes, stream);
  }
  void give(backend::Pool::Block block, bool exported) noexcept override {
    pool_.give(block, exported);
  }
  bool clear() { return pool_.clear(); }
  CudaMemoryStats stats() { return pool_.stats(); }

 private:
  backend::Pool pool_;
};

class DeviceMemory::Arena final : public MemorySource {
 public:
  explicit Arena(DeviceMemory& memory) : memory_(memory) {}
  ~Arena() override {
    for (const backend::Pool::Block segment : segments_) memory_.release({segment});
  }

  backend::Pool::Block take(std::size_t bytes, Driver::Handle) override {
    return pool_.take(bytes);
  }
  void give(backend::Pool::Block block, bool) noexcept override { pool_.give(block); }

 private:
  void* obtain(std::size_t bytes) {
    std::list<backend::Pool::Block> place(1);  // First, so that bad_alloc leaks no segment.
    void* const data = memory_.obtain(bytes);
    place.front() = {data, bytes};
    if (data != nullptr) segments_.splice(segments_.end(), place);
    return data;
  }

  DeviceMemory& memory_;
  std::list<backend::Pool::Block> segments_;
  backend::Pool pool_{{.obtain = [this](std::size_t bytes) { return obtain(bytes); },
                       .release = [](backend::Pool::Block) {},
                       .exact = true}};
};

class DeviceMemory::Lent final : public MemorySource {
 public:
  Lent(DeviceMemory& memory, std::shared_ptr<const CudaAllocator> allocator, Driver::Handle stream)
      : memory_(memory), allocator_(std::move(allocator)), stream_(stream) {}

  backend::Pool::Block take(std::size_t bytes, Driver::Handle) override {
    constexpr u64 kAlignment = 64;
    const CurrentContext current(memory_.context_);
    void* data = allocator_->allocate(bytes, stream_);
    if (const u64 excess = address(data) % kAlignment; excess != 0) {
      allocator_->deallocate(data, stream_);
      fail("allocate", "a CudaAllocator must align memory to ", kAlignment,
           " bytes, but gave an address that is ", excess, " beyond that");
    }
    try {
      if (data != nullptr) memory_.admit();
    } catch (...) {
      allocator_->deallocate(data, stream_);
      throw;
    }
    return {data, bytes};
  }

  void give(backend::Pool::Block block, bool) noexcept override {
    memory_.release({block, allocator_, stream_});
  }

 private:
  DeviceMemory& memory_;
  std::shared_ptr<const CudaAllocator> allocator_;
  Driver::Handle stream_;
};

DeviceMemory::DeviceMemory(Device device, Driver::Handle context, StreamOrder& order)
    : device_(device), context_(context), order_(order), pool_(std::make_shared<Pooled>(*this)) {}

SourcePtr DeviceMemory::source_for(Driver::Handle stream) {
  const std::lock_guard lock(mutex_);
  if (allocator_) return std::make_shared<Lent>(*this, allocator_, stream);
  return pool_;
}

SourcePtr DeviceMemory::new_arena() { return std::make_shared<Arena>(*this); }

BufferPtr DeviceMemory::allocate(const SourcePtr& source, std::size_t bytes) {
  const auto buffer = std::make_shared<DeviceBuffer>(order_, source);
  buffer->device = device_;
  if (bytes == 0 || buffer->take(bytes)) return buffer;
  if (empty_cache() && buffer->take(bytes)) return buffer;
  backend::refuse_allocation(device_, bytes);
}

bool DeviceMemory::is_from(const Buffer& buffer, const SourcePtr& source) {
  return static_cast<const DeviceBuffer&>(buffer).source == source;
}

void DeviceMemory::set_allocator(CudaAllocator allocator) {
  auto chosen =
      allocator.allocate ? std::make_shared<const CudaAllocator>(std::move(allocator)) : nullptr;
  std::unique_lock lock(mutex_);
  std::swap(allocator_, chosen);
  lock.unlock();
  empty_cache();
}

CudaMemoryStats DeviceMemory::stats() { return pool_->stats(); }

bool DeviceMemory::empty_cache() {
  std::unique_lock lock(mutex_);
  bool freed = !leaving_.empty();
  lock.unlock();
  freed |= pool_->clear();
  release_waiting();
  return freed;
}

void* DeviceMemory::obtain(std::size_t bytes) {
  const CurrentContext current(context_);
  const OutsideCapture outside;
  Driver::Address at = 0;
  const Driver::Result result = driver().allocate(&at, bytes);
  if (result == Driver::kOutOfMemory) return nullptr;
  driver().check(result, "allocating");
  void* data = reinterpret_cast<void*>(at);
  try {
    admit();
  } catch (...) {
    driver().free(at);
    throw;
  }
  return data;
}

void DeviceMemory::admit() {
  std::list<Leaving> place(1);
  const std::lock_guard lock(mutex_);
  places_.splice(places_.end(), place);
}

void DeviceMemory::release(Leaving block) noexcept {
  try {
    std::unique_lock lock(mutex_);
    places_.front() = std::move(block);
    leaving_.splice(leaving_.end(), places_, places_.begin());
    lock.unlock();
    release_waiting();
  } catch (...) {
    // Destructors call this, perhaps after the driver has shut down, so it reports nothing.
  }
}

void DeviceMemory::release_waiting() {
  const CurrentContext current(context_);
  // Free nothing during a capture: work that the caller's allocator queues would be captured, and
  // `cuMemFree` may synchronise the device.
  if (driver().is_capturing(chosen_stream(device_).handle)) return;

  std::unique_lock lock(mutex_);
  std::list<Leaving> blocks = std::exchange(leaving_, {});
  lock.unlock();
  const OutsideCapture outside;
  for (auto next = blocks.begin(); next != blocks.end();) {
    const auto block = next++;
    const auto [data, bytes] = block->memory;
    bool unused = false;
    if (block->allocator) {
      unused = !driver().is_capturing(block->stream) &&
               order_.order_after_uses(block->stream, data, bytes);
    } else {
      StreamOrder::Fence uses = order_.fence(data, bytes);
      unused = order_.wait_for(uses);
    }
    if (!unused) {
      const std::lock_guard relock(mutex_);
      leaving_.splice(leaving_.end(), blocks, block);
      continue;
    }
    order_.forget(data, bytes);
    if (block->allocator) {
      block->allocator->deallocate(data, block->stream);
    } else {
      driver().free(address(data));
    }
  }
}

}  // namespace espalier::detail::cuda
