// Loading and launching a kernel on a GPU.
#pragma once

#include "backend/backend.hpp"
#include "cuda/gpu.hpp"
#include "cuda/nvrtc.hpp"

namespace espalier::detail::cuda {

backend::KernelPtr load_on_gpu(Gpu& gpu, const DeviceCode& code, const std::string& name);

}  // namespace espalier::detail::cuda
