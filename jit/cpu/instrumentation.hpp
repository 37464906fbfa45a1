// Compiles CPU kernels with the same sanitizers as the library.
#pragma once

#include <string>
#include <vector>

namespace espalier::detail::cpu {

/// Empty if the library has no sanitizer, or if kernels could not call the sanitizer's runtime.
std::vector<std::string> sanitizer_flags();

}  // namespace espalier::detail::cpu
