// The text of the linear layers that follow a CPU product in its kernel.
#pragma once

#include <string>

#include "codegen/context.hpp"

namespace espalier::detail::codegen {

struct ChainedGemms {
  /// Members of `struct Statement`: one for each follower, and the `Chain` of them.
  std::string members;
  std::size_t scratch_bytes = 0;
};

/// Hooks that are written after this read the followers' sources and sums from a row `held`.
ChainedGemms write_chained_gemms(KernelContext& kernel);

/// Whether the epilogue of a kernel's product, or of its reduction across rows, needs a row's sums
/// all together.
bool needs_whole_rows(const Program& program, const Fusion& fusion);

}  // namespace espalier::detail::codegen
