// The cost model that ranks a GPU's tilings, templates and convolution algorithms.
//
// It counts the cycles of one multiprocessor. A block is *busy* for as long as its multiply-adds,
// its reads of shared memory and its loads take at the GPU's published rates. It also *stalls*,
// waiting for memory, and other resident blocks can work meanwhile. A launch runs in waves of
// resident blocks. No constant here has been checked against a timing.
#pragma once

#include "ir/node.hpp"
#include "templates/launch.hpp"
#include "templates/row_class.hpp"
#include "templates/target.hpp"

namespace espalier::detail::templates {

enum class MmaAtom : std::uint8_t { fma, tf32, half, int8, semi_structured, wgmma };

/// What one block does over its whole life.
struct BlockWork {
  MmaAtom atom;
  double multiply_adds;
  /// Bytes that it reads from shared memory, and that it loads through L2.
  double shared_bytes, loaded_bytes;
  /// What its loop's other instructions take, such as those that start copies.
  double issue_cycles = 0;
  /// How often it waits for memory, with nothing of its own to do.
  double waits;
  /// How many such blocks work on a multiprocessor at once.
  i64 resident;
};

/// The blocks that fit on a multiprocessor, if each keeps `accumulators` floats in registers.
i64 resident_blocks(const Target& target, const LaunchShape& shape, i64 accumulators);

double launch_cycles(const Target& target, const BlockWork& work, i64 blocks);

/// The blocks that share each tile, with split-K.
i64 k_splits_for(const Target& target, const SplitLimit& limit, i64 tiles);

/// A GEMM's tiling, as far as its cost depends on it.
struct GemmTile {
  MmaAtom atom;
  i64 element_bytes;
  LaunchShape shape;
  /// A block's output columns, its padded inputs for each tap, and the inputs of one step.
  i64 block_n, padded_k, block_k, stages;
  /// The MMA atoms along the rows and along the columns. Each reads its operands from shared
  /// memory.
  i64 atoms_m, atoms_n;
  SplitLimit split = {};
};

PerRowClass<double> gemm_costs(const Target& target, const ir::GatherGemm& gemm,
                               const GemmTile& tile);

/// Whether a convolution should multiply a list of its pairs and then add them up. The implicit
/// GEMM also multiplies absent neighbours, which can cost more than storing the pairs does.
bool prefers_gather_scatter(const Target& target, const ir::GatherGemm& gemm, DType operands,
                            i64 rows);

}  // namespace espalier::detail::templates
