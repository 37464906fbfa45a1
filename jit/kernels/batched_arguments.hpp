// The arguments of cpu/batched.hpp, which the host and the kernel share.
#pragma once

#include "kernels/base.hpp"

namespace espalier::kernels {

/// `left` is [items, m, k], `right` is [items, k, n], and `result` is [items, m, n].
struct BatchedArguments {
  /// The rows that one block takes, and those that it multiplies at a time.
  static constexpr i64 kRange = 384, kTileRows = 96;

  const float *left, *right;
  float* result;
  i64 m, k, n;
};

}  // namespace espalier::kernels
