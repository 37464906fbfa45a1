// A GPU as a device.
#pragma once

#include "backend/backend.hpp"

namespace espalier::detail {

/// Throws, naming what is missing, unless a driver, a GPU and NVRTC are present and suit each
/// other.
int count_gpus();

Backend& cuda_backend(int index);

struct Gpu;
/// Refuses the CPU, in the name of `op`.
Gpu& gpu_of(std::string_view op, Device device);

}  // namespace espalier::detail
