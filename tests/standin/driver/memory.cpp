// Allocation, copies and fills. Ranges are checked when the work is queued, and found again when
// it runs, since the memory may have gone in between.
#include <cstring>

#include "driver/capture.hpp"
#include "driver/queue.hpp"

namespace standin {
namespace {

/// Some bytes of an allocation, and their states.
struct Range {
  Allocation& allocation;
  std::byte* data;
  uint8_t* states;
};

Range range_at(uint64_t address, uint64_t bytes) {
  Allocation& allocation = driver().memory.holder(address, bytes);
  const uint64_t offset = address - allocation.base;
  return {allocation, &allocation.data[offset], &allocation.states[offset]};
}

/// To a caller, a bad range is a bad argument, which leaves the context usable.
const Allocation& require_range(uint64_t address, uint64_t bytes) try {
  return driver().memory.holder(address, bytes);
} catch (Fault& fault) {
  fault.check.result = CUDA_ERROR_INVALID_VALUE;
  throw;
}

bool is_pinned(const void* host, uint64_t bytes) {
  require(host != nullptr, "the host pointer is null");
  const auto address = reinterpret_cast<uint64_t>(host);
  if (!driver().memory.find(address)) return false;
  require(require_range(address, bytes).kind == Allocation::Pinned,
          "a device pointer was given as host memory");
  return true;
}

void upload(uint64_t target, const void* source, uint64_t bytes) {
  const Range range = range_at(target, bytes);
  std::memcpy(range.data, source, bytes);
  std::memset(range.states, Allocation::Written, bytes);
}

void download(void* target, uint64_t source, uint64_t bytes) {
  const Range range = range_at(source, bytes);
  require_written(range.allocation, source, bytes);
  std::memcpy(target, range.data, bytes);
}

/// Bytes that were never written may be copied on the device, and stay so.
void copy_on_device(uint64_t target, uint64_t source, uint64_t bytes, CUstream handle) {
  const auto stream = stream_of(handle);
  if (bytes == 0) return;
  require_range(target, bytes);
  require_range(source, bytes);
  require(target + bytes <= source || source + bytes <= target, "the ranges overlap");
  submit(stream, [=] {
    const Range to = range_at(target, bytes), from = range_at(source, bytes);
    if (to.allocation.kind == Allocation::Pinned) return download(to.data, source, bytes);
    std::memcpy(to.data, from.data, bytes);
    std::memcpy(to.states, from.states, bytes);
  });
}

template <class T>
void fill(uint64_t target, T value, uint64_t count, CUstream handle) {
  const auto stream = stream_of(handle);
  if (count == 0) return;
  require(target % sizeof(T) == 0, "the pointer is not aligned to the element");
  require(count <= kDeviceBytes, "the count is larger than the device's memory");
  require_range(target, count * sizeof(T));
  submit(stream, [=] {
    Allocation& allocation = driver().memory.holder(target, count * sizeof(T));
    allocation.fill(target - allocation.base, count * sizeof(T),
                    sizeof(T) == 1 ? value * 0x01010101U : value);
  });
}

uint64_t allocate(uint64_t bytes, Allocation::Kind kind) {
  require_unsafe_allowed();
  const Allocation* allocation = driver().memory.allocate(bytes, kind, current_context().device);
  if (!allocation) throw Answer{CUDA_ERROR_OUT_OF_MEMORY};
  return allocation->base;
}

uint64_t allocate_on_device(uint64_t bytes) {
  Driver& state = driver();
  require(bytes != 0, "the size is 0");
  const bool chosen = state.allocations_to_failure != 0 && --state.allocations_to_failure == 0;
  if (chosen || state.memory.live_bytes() + bytes > state.memory_limit) {
    throw Answer{CUDA_ERROR_OUT_OF_MEMORY};
  }
  const uint64_t address = allocate(bytes, Allocation::Device);
  ++state.totals.allocations;
  return address;
}

Allocation& live_allocation(uint64_t address, Allocation::Kind kind) {
  Allocation* allocation = driver().memory.find(address);
  require(allocation && allocation->base == address && allocation->kind == kind,
          "the pointer did not come from the matching allocator");
  require(allocation->data != nullptr, "the memory has already been freed");
  return *allocation;
}

/// Like a real driver, first waits for the device.
void release(uint64_t address, Allocation::Kind kind) {
  Driver& state = driver();
  current_context();
  require_unsafe_allowed();
  Context& owner = primary_context(live_allocation(address, kind).device);
  state.totals.implicit_waits += finish(owner);
  state.memory.release(live_allocation(address, kind));
  require_healthy(owner);
}

}  // namespace
}  // namespace standin

using namespace standin;

CUresult cuMemAlloc(CUdeviceptr* pointer, size_t bytes) {
  return enter(__func__, [&] {
    current_context();
    CUdeviceptr& result = output(pointer);
    result = allocate_on_device(bytes);
  });
}

CUresult cuMemFree(CUdeviceptr pointer) {
  return enter(__func__, [&] { release(pointer, Allocation::Device); });
}

CUresult cuMemAllocAsync(CUdeviceptr* pointer, size_t bytes, CUstream stream) {
  return enter(__func__, [&] {
    require_uncaptured(*stream_of(stream), "on the stand-in, an allocation");
    CUdeviceptr& result = output(pointer);
    result = allocate_on_device(bytes);
  });
}

CUresult cuMemFreeAsync(CUdeviceptr pointer, CUstream handle) {
  return enter(__func__, [&] {
    const auto stream = stream_of(handle);
    require_uncaptured(*stream, "on the stand-in, a free");
    live_allocation(pointer, Allocation::Device);
    submit(stream, [=] { driver().memory.release(live_allocation(pointer, Allocation::Device)); });
  });
}

CUresult cuMemHostAlloc(void** pointer, size_t bytes, unsigned flags) {
  return enter(__func__, [&] {
    constexpr unsigned known =
        CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED;
    void*& result = output(pointer);
    require((flags & ~known) == 0, "unknown flags");
    require(bytes != 0, "the size is 0");
    result = reinterpret_cast<void*>(allocate(bytes, Allocation::Pinned));
  });
}

CUresult cuMemFreeHost(void* pointer) {
  return enter(__func__, [&] { release(reinterpret_cast<uint64_t>(pointer), Allocation::Pinned); });
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes, void** answers,
                                CUdeviceptr pointer) {
  return enter(__func__, [&] {
    require(attributes && answers, "an array is null");
    const Allocation* allocation = driver().memory.find(pointer);
    const bool known = allocation && allocation->data;
    for (unsigned i = 0; i < count; ++i) {
      unsigned& answer = output(static_cast<unsigned*>(answers[i])) = 0;
      if (attributes[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE) {
        const bool pinned = known && allocation->kind == Allocation::Pinned;
        if (known) answer = pinned ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
      } else if (attributes[i] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL) {
        if (known) answer = allocation->device;
      } else if (attributes[i] != CU_POINTER_ATTRIBUTE_IS_MANAGED) {  // No memory is, here.
        fail(check::not_supported, "pointer attribute %d", attributes[i]);
      }
    }
  });
}

// Pageable memory is staged before the call returns. Pinned memory is read when the copy runs.
CUresult cuMemcpyHtoDAsync(CUdeviceptr target, const void* source, size_t bytes, CUstream handle) {
  return enter(__func__, [&] {
    if (bytes == 0 || is_pinned(source, bytes)) {
      return copy_on_device(target, reinterpret_cast<uint64_t>(source), bytes, handle);
    }
    const auto stream = stream_of(handle);
    require_range(target, bytes);
    require_uncaptured(*stream, "a copy from pageable memory");
    const auto* first = static_cast<const std::byte*>(source);
    submit(stream, [target, staged = std::vector(first, first + bytes)] {
      upload(target, staged.data(), staged.size());
    });
  });
}

// A copy to pageable memory is complete when the call returns. One to pinned memory is only queued.
CUresult cuMemcpyDtoHAsync(void* target, CUdeviceptr source, size_t bytes, CUstream handle) {
  return enter(__func__, [&] {
    if (bytes == 0 || is_pinned(target, bytes)) {
      return copy_on_device(reinterpret_cast<uint64_t>(target), source, bytes, handle);
    }
    const auto stream = stream_of(handle);
    require_range(source, bytes);
    require_uncaptured(*stream, "a copy to pageable memory");
    require_unsafe_allowed();
    driver().totals.host_waits += finish(submit(stream, [=] { download(target, source, bytes); }));
    require_healthy(*stream->context);
  });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr target, CUdeviceptr source, size_t bytes, CUstream stream) {
  return enter(__func__, [&] { copy_on_device(target, source, bytes, stream); });
}

CUresult cuMemcpyPeerAsync(CUdeviceptr target, CUcontext target_context, CUdeviceptr source,
                           CUcontext source_context, size_t bytes, CUstream stream) {
  return enter(__func__, [&] {
    const int to = context_of(target_context).device, from = context_of(source_context).device;
    require(bytes == 0 || (require_range(target, bytes).device == to &&
                           require_range(source, bytes).device == from),
            "a pointer does not belong to the context given with it");
    copy_on_device(target, source, bytes, stream);
  });
}

CUresult cuMemsetD8Async(CUdeviceptr target, unsigned char value, size_t count, CUstream stream) {
  return enter(__func__, [&] { fill(target, value, count, stream); });
}

CUresult cuMemsetD32Async(CUdeviceptr target, unsigned value, size_t count, CUstream stream) {
  return enter(__func__, [&] { fill(target, value, count, stream); });
}
