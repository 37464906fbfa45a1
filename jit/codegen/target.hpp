// What the scheduler and the emitter need to know of a back end.
#pragma once

#include "core/numbers.hpp"

namespace espalier::detail::codegen {

struct Target {
  bool cuda = false;
  /// CPU only: floats in a vector register, and how many such registers there are.
  int lanes = 0, registers = 0;
  /// GPU only: the compute capability times ten, and the most shared memory that a block may have.
  int architecture = 0, multiprocessors = 0, shared_bytes = 0;
  /// CPU only: the integer products that one step adds into each lane, 2 of 16 bits or 4 of 8.
  int dot_products = 4;

  /// The widest row of a product that one block holds whole, so that a norm can follow it.
  i64 widest_product() const { return cuda ? 256 : i64{1} << 62; }
  /// The widest source row that a product's prologue may reduce. A GPU stages the row in pieces
  /// and repeats the reduction for each.
  i64 widest_reducing_prologue() const { return cuda ? 128 : i64{1} << 62; }
  /// The most columns of either operand that one block of an WeightGrad takes.
  i64 widest_weight_grad() const { return cuda ? 128 : 256; }
  /// The most that attention's keys and values may cost, as it finds them anew for each tile of
  /// queries. A window has few tiles. So has the CPU, and its products are slow beside a prologue.
  int costliest_keys(bool windowed) const { return cuda && !windowed ? 2 : 128; }
  /// The most weights that the followers of one product may have between them. They are read again
  /// for every few dozen rows, so they should stay in L2. A GPU joins its kernels afterwards
  /// instead.
  i64 most_chained_weights() const { return cuda ? 0 : 1 << 18; }
};

/// An A100, which is what kernels are described for where there is no GPU to ask.
inline constexpr Target kCudaTarget{
    .cuda = true, .architecture = 80, .multiprocessors = 108, .shared_bytes = 163 << 10};

}  // namespace espalier::detail::codegen
