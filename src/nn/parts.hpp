// Helpers that the modules' source files share.
#pragma once

#include <cmath>
#include <cstdint>

#include "core/text.hpp"
#include "espalier/nn/parameter.hpp"

namespace espalier::detail {

Tensor converted(const Tensor& tensor, TensorOptions options);

/// Throws unless `size` is positive. Returns it, for use in a member initialiser.
inline std::int64_t positive(const char* module, const char* name, std::int64_t size) {
  if (size <= 0) fail(module, name, " must be positive, but is ", size);
  return size;
}

/// Returns `size / divisor`. Throws unless both are positive and the division is exact.
inline std::int64_t divided(const char* module, const char* name, std::int64_t size,
                            const char* divisor_name, std::int64_t divisor) {
  if (positive(module, name, size) % positive(module, divisor_name, divisor) != 0) {
    fail(module, name, " (", size, ") must be a multiple of ", divisor_name, " (", divisor, ')');
  }
  return size / divisor;
}

/// The width of an MLP's hidden layer, rounded down.
inline std::int64_t hidden_width(const char* module, std::int64_t channels, double mlp_ratio) {
  const double width = double(positive(module, "channels", channels)) * mlp_ratio;
  if (!(width >= 1 && width < 0x1p31)) {
    fail(module, "an mlp_ratio of ", mlp_ratio, " gives a hidden width of ", width);
  }
  return static_cast<std::int64_t>(width);
}

/// The eps of the norms within TRELLIS.2's blocks.
inline constexpr float kBlockEps = 1e-6f;

}  // namespace espalier::detail
