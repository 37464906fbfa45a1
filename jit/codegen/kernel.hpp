// From a fusion to a kernel's text.
#pragma once

#include <string>
#include <vector>

#include "codegen/arguments.hpp"
#include "codegen/fusion.hpp"
#include "codegen/target.hpp"

namespace espalier::detail::codegen {

/// How a launch is divided. None of it depends on the number of threads.
struct Blocking {
  i64 rows = 1;
  /// Blocks that share the same rows and take different columns.
  i64 column_blocks = 1;
  /// Threads in a CUDA block.
  int threads = 1;
  /// Dynamic shared memory on a GPU; a thread's scratch memory on the CPU.
  std::size_t scratch_bytes = 0;
  /// An Attend whose sequences share no block, so that each may need one more; or -1.
  int ragged = -1;

  i64 blocks(i64 total_rows) const { return ceil_div(total_rows, rows) * column_blocks; }
};

/// A weight's groups are joined into `bands`, each a block-diagonal matrix, and each band is cut
/// into panels of outputs. With zeros for padding, it is packed as
/// [taps, bands, panels, depth / interleave, panel, interleave].
struct Packing {
  i64 block_n = 0, block_k = 0, bands = 1;
  DType dtype = float32;
  /// With int8: how many inputs of one output lie together. Two are widened to 16 bits each.
  i64 together = 0;
  /// Whether only the kept half of a 2:4 weight is packed, as `kernels::PackSemiStructured` says.
  bool compressed = false;

  /// `ldmatrix` takes 8 inputs of one output together.
  i64 interleave() const { return dtype == float32 ? 1 : 8; }
};

/// How far a launch with few tiles may go with split-K.
struct SplitLimit {
  /// The most blocks that are worth giving to one tile, and the sums that each of them has.
  int k_splits = 1;
  i64 acc = 0;
};

struct KernelSource {
  std::string name;
  /// The embedded file that `text` builds on.
  std::string template_file;
  std::string text;
};

struct EmittedKernel {
  KernelSource source;
  Blocking blocking;
  std::vector<Binding> bindings;
  /// By the index of a weight's binding.
  std::vector<Packing> packings;
  SplitLimit split;
  /// How many tilings there are to choose from.
  int choices = 1;
};

/// The names of the ops in a fusion, as users know them, in order.
std::vector<std::string_view> labels_of(const Program& program, const Fusion& fusion);

/// Choice 0 is the tiling that the rule prefers.
EmittedKernel emit(const Program& program, const Fusion& fusion, const Target& target,
                   int choice = 0);

}  // namespace espalier::detail::codegen
