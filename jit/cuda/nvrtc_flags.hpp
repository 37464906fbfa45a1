// How every CUDA kernel is compiled.
#pragma once

#include <array>

namespace espalier::detail::cuda {

/// Without the last one, NVRTC takes a generic lambda for a host function.
inline constexpr std::array kNvrtcFlags{"-std=c++17", "-fmad=false", "-default-device"};

}  // namespace espalier::detail::cuda
