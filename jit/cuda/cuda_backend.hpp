// A GPU as a device.
#pragma once

#include "backend/backend.hpp"

namespace espalier::detail::cuda {

/// Throws, naming what is missing, unless a driver, a GPU and NVRTC are present and compatible.
int count_gpus();

backend::Backend& cuda_backend(int index);

/// Throws if the driver knows that `data` is not on `device`, where reading it would crash.
void check_location(std::string_view op, const void* data, Device device);

struct Gpu;
/// Throws an error that names `op` if `device` is the CPU.
Gpu& gpu_of(std::string_view op, Device device);

}  // namespace espalier::detail::cuda
