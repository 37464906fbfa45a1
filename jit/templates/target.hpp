// What the kernel templates and the scheduler know of a device.
#pragma once

#include "core/numbers.hpp"

namespace espalier::detail::templates {

/// The scheduler's constants. Each is a cost per element, in simple vector instructions, which is
/// also the unit of `ScalarOp::cost`.
struct Costs {
  /// Writing a value to memory, and bringing it back into the cache.
  double store;
  /// Each read of a stored value.
  double load;
  /// One pass that reduces a row, with its shuffles and its wait for the total.
  double row_pass;
  /// Computing a value in rows of another width than its own, which may take an element at a time.
  double regroup;
};

/// Both are estimates. An H100, at its published rates, issues about 38 instructions in the time
/// that it takes to write and read one float16.
inline constexpr Costs kCpuCosts{.store = 48, .load = 6, .row_pass = 8, .regroup = 16};
inline constexpr Costs kCudaCosts{.store = 38, .load = 7, .row_pass = 8, .regroup = 16};

struct Target {
  bool cuda = false;
  /// CPU only: floats in a vector register, and how many such registers there are.
  int lanes = 0, registers = 0;
  /// GPU only: the compute capability times ten, and the most shared memory that a block may have.
  int architecture = 0, multiprocessors = 0, shared_bytes = 0;
  /// CPU only: the integer products that one step adds into each lane, 2 of 16 bits or 4 of 8.
  int dot_products = 4;
  /// sm_90 only: whether the templates that use wgmma are chosen where they apply.
  bool wgmma = false;
  /// CPU only: whether one step can add two products of bfloat16 into each lane.
  bool bfloat16_pairs = false;

  const Costs& costs() const { return cuda ? kCudaCosts : kCpuCosts; }
};

/// An A100, which is what kernels are described for where there is no GPU to ask.
inline constexpr Target kCudaTarget{
    .cuda = true, .architecture = 80, .multiprocessors = 108, .shared_bytes = 163 << 10};

}  // namespace espalier::detail::templates
