// From a device to its back end, and moving memory between them.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "backend/backend.hpp"

namespace espalier::detail::runtime {

backend::Backend& backend(Device device);

/// What kernels are written for. A GPU that is absent is described as an A100.
templates::Target target_of(Device device);

/// Whether this thread's current stream on the device is being captured into a CUDA graph.
bool is_capturing(Device device);
/// Throws if the stream is being captured. `what` names the operation in the message.
void refuse_capture(Device device, std::string_view what);

template <class T>
BufferPtr allocate(Device device, i64 count) {
  return backend(device).allocate(static_cast<std::size_t>(count) * sizeof(T));
}

BufferPtr upload(Device device, const void* host, std::size_t bytes);

template <class T>
BufferPtr upload(Device device, const std::vector<T>& values) {
  return upload(device, values.data(), values.size() * sizeof(T));
}

/// Waits for the device.
template <class T>
std::vector<T> download(const Buffer& buffer, i64 count, i64 first = 0) {
  std::vector<T> values(count);
  backend(buffer.device).download(values.data(), buffer.as<T>() + first, count * sizeof(T));
  return values;
}

/// A buffer of `count` int32 elements, all equal to `value`.
BufferPtr filled(Device device, i64 count, int value);

/// The first `bytes` of a buffer, on another device.
BufferPtr copy_to(Device device, const Buffer& buffer, std::size_t bytes);

}  // namespace espalier::detail::runtime
