// Options that several ops take.
#pragma once

#include <cstdint>

#include "espalier/core/device.hpp"
#include "espalier/core/dtype.hpp"

namespace espalier {

/// The `dtype` and the `device` of a new tensor. Pass a dtype, a device, or `{dtype, device}`. The
/// default is float32 on the CPU.
struct TensorOptions {
  TensorOptions() = default;
  TensorOptions(DType its_dtype, Device its_device = {}) : dtype(its_dtype), device(its_device) {}
  TensorOptions(Device its_device) : device(its_device) {}

  DType dtype = float32;
  Device device;
};

/// How several values are reduced to one. Reducing no values gives 0, or 1 for `prod`. `first`
/// keeps the first row, and is only for ops that merge rows, such as `coalesce` and `global_pool`.
enum class Reduction : std::uint8_t { sum, mean, prod, max, min, first };

/// Whether a dense volume is [B, X, Y, Z, channels…] or [B, channels…, X, Y, Z].
enum class Channels : std::uint8_t { last, first };

}  // namespace espalier
