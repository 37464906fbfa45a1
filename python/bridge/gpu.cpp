#include "bridge/gpu.hpp"

#include <atomic>
#include <set>
#include <unordered_map>
#include <vector>

#include "bridge/arrays.hpp"
#include "bridge/torch.hpp"
#include "core/fork.hpp"
#include "core/memo.hpp"
#include "espalier/core/cuda.hpp"

namespace espalier::detail::python::gpu {
namespace {

struct Shared {
  // The GIL guards these three.
  nb::object host;
  std::set<int> devices;
  /// The host's object for each block that the library has.
  std::unordered_map<const void*, nb::object> blocks;

  /// Any thread may free a block, even one that must not wait for the GIL.
  ShortMutex mutex;
  std::vector<const void*> freed;
  std::atomic<bool> any_freed{false};
};

Shared& shared() {
  return never_destroyed([] { return new Shared; });
}

nb::handle host() {
  nb::object& chosen = shared().host;
  const Torch* torch = chosen ? nullptr : Torch::loaded();
  if (torch != nullptr) chosen = torch->adapter.attr("gpu")();
  return chosen ? nb::handle(chosen) : nb::handle(Py_None);
}

void* allocate_block(int index, std::size_t bytes) {
  const nb::gil_scoped_acquire locked;
  collect();
  nb::object block = host().attr(ESPALIER_NAME(allocate))(bytes, index);
  if (block.is_none()) return nullptr;
  const auto start = nb::cast<std::uintptr_t>(block.attr(ESPALIER_NAME(data_ptr))());
  shared().blocks[reinterpret_cast<void*>(start)] = std::move(block);
  return reinterpret_cast<void*>(start);
}

void free_block(void* data, void*) {
  Shared& state = shared();
  const std::lock_guard lock(state.mutex);
  state.freed.push_back(data);
  const auto soon = [](void*) { return collect(), 0; };
  if (!state.any_freed.exchange(true) && nb::is_alive()) Py_AddPendingCall(soon, nullptr);
}

}  // namespace

void set_host(nb::handle chosen) { shared().host = nb::borrow(chosen); }

bool has_host() { return !host().is_none(); }

void* enter(Device device) {
  if (!has_host()) return nullptr;
  const int index = device.index();
  const auto stream = nb::cast<std::uintptr_t>(host().attr(ESPALIER_NAME(stream))(index));
  if (!shared().devices.contains(index)) {
    const auto allocate = [index](std::size_t bytes, void*) {
      return allocate_block(index, bytes);
    };
    {
      const nb::gil_scoped_release unlocked;
      set_cuda_allocator(device, {allocate, free_block});
    }
    shared().devices.insert(index);
  }
  return reinterpret_cast<void*>(stream);
}

std::vector<Device> entered() {
  std::vector<Device> devices;
  for (const int index : shared().devices) devices.push_back(Device::cuda(index));
  return devices;
}

Device current_device() { return Device::cuda(nb::cast<int>(host().attr("current_device")())); }

bool allows_tf32() { return has_host() && is_true(host().attr(ESPALIER_NAME(allows_tf32))()); }

bool is_hosts(const Buffer& buffer) { return shared().blocks.contains(buffer.data); }

nb::object tensor_over(const Buffer& buffer, const Shape& shape, DType dtype) {
  const nb::object block = buffer.bytes > 0
                               ? shared().blocks.at(buffer.data)
                               : host().attr(ESPALIER_NAME(allocate))(0, buffer.device.index());
  return host().attr(ESPALIER_NAME(view))(block, tuple_of(shape), name_of(dtype));
}

void collect() {
  Shared& state = shared();
  if (!state.any_freed) return;
  std::vector<const void*> freed;
  {
    const std::lock_guard lock(state.mutex);
    freed.swap(state.freed);
    state.any_freed = false;
  }
  // The block is taken out of the table first, because freeing it may run any Python code.
  for (const void* data : freed) state.blocks.extract(data);
}

}  // namespace espalier::detail::python::gpu
