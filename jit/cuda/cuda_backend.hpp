// A GPU as a device.
#pragma once

#include "backend/backend.hpp"

namespace espalier::detail::cuda {

/// Throws, naming what is missing, unless a driver, a GPU and NVRTC are present and suit each
/// other.
int count_gpus();

backend::Backend& cuda_backend(int index);

/// Refuses memory that the driver knows not to be on `device`, where reading it would crash.
void check_location(std::string_view op, const void* data, Device device);

struct Gpu;
/// Refuses the CPU, in the name of `op`.
Gpu& gpu_of(std::string_view op, Device device);

}  // namespace espalier::detail::cuda
