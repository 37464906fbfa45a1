// Kernels are checked by the sanitizers that check the library.
#pragma once

#include <string>
#include <vector>

namespace espalier::detail::cpu {

/// None if the library has no sanitizer, or if a kernel could not reach its runtime.
std::vector<std::string> sanitizer_flags();

}  // namespace espalier::detail::cpu
