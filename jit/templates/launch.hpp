// What a back end needs in order to compile and launch a kernel.
#pragma once

#include <algorithm>
#include <string>

#include "core/numbers.hpp"

namespace espalier::detail::templates {

/// How a launch is divided into blocks. No result depends on the number of CPU threads.
struct LaunchShape {
  /// The rows that one block takes.
  i64 rows = 1;
  /// Blocks that have the same rows and take different columns.
  i64 column_blocks = 1;
  /// Threads in a CUDA block.
  int threads = 1;
  /// Dynamic shared memory on a GPU, or a thread's scratch memory on the CPU.
  std::size_t scratch_bytes = 0;
  /// An Attend whose sequences share no block, so that each may need one more; or -1.
  int ragged = -1;
  /// The blocks in a thread block cluster, from sm_90. The grid is rounded up to whole clusters, so
  /// the kernel must let blocks past the last row do nothing.
  int cluster = 1;
  /// Whether a block has its multiprocessor to itself, with all the registers.
  bool sole = false;
  /// If it is not 0, the most blocks that are launched. Each then loops over the tiles.
  i64 persistent_blocks = 0;
  /// If it is not 0, a CPU kernel shares the rows evenly among any number of blocks. It then gets
  /// as many for each thread, as long as a block has this many rows.
  i64 fewest_rows = 0;

  i64 blocks(i64 total_rows) const {
    const i64 tiles = ceil_div(total_rows, rows) * column_blocks;
    return round_up(persistent_blocks > 0 ? std::min(tiles, persistent_blocks) : tiles, cluster);
  }
};

/// How far a launch with few tiles may go with split-K.
struct SplitLimit {
  /// The most blocks that are worth giving to one tile, and the accumulators that each of them has.
  int k_splits = 1;
  i64 accumulators = 0;
};

struct KernelSource {
  std::string name;
  /// The embedded file that `text` builds on.
  std::string template_file;
  std::string text;
  /// Whether it uses instructions that only this very GPU architecture has. It is then compiled for
  /// `sm_90a`, for example, in place of `sm_90`.
  bool architecture_specific = false;
};

}  // namespace espalier::detail::templates
