// Sharing a GPU with the host program, which is PyTorch unless a test stands in for it.
//
// The host gives the stream to run on, and all of the library's memory. So there is one pool, and a
// result is the host's own tensor without a copy. `Gpu` in espalier/_torch.py is the interface.
#pragma once

#include <vector>

#include "bridge/prelude.hpp"
#include "core/buffer.hpp"
#include "espalier/expr/term.hpp"

namespace espalier::detail::python::gpu {

/// Uses this object in place of PyTorch's.
void set_host(nb::handle host);

/// Whether there is a host. Without one the library uses its own pool and the default stream.
bool has_host();

/// The host's current stream. The first call for a device installs the host's allocator.
void* enter(Device device);

/// The devices that `enter` has been given.
std::vector<Device> entered();

Device current_device();

bool allows_tf32();

/// Whether the host allocated this buffer.
bool is_hosts(const Buffer& buffer);

/// The host's tensor over a buffer that it allocated.
nb::object tensor_over(const Buffer& buffer, const Shape& shape, DType dtype);

/// Gives the host the memory that the library has freed.
void collect();

}  // namespace espalier::detail::python::gpu
