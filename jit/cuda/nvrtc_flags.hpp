// How every CUDA kernel is compiled.
#pragma once

#include <array>

namespace espalier::detail::cuda {

/// Without `-default-device`, NVRTC treats a generic lambda as a host function.
inline constexpr std::array kNvrtcFlags{"-std=c++20", "-fmad=false", "-default-device"};

}  // namespace espalier::detail::cuda
