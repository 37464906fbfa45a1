// The argument of the GPU's kernels that divide a sum among blocks.
#pragma once

#include "codegen/arguments.hpp"
#include "kernels/split_k.hpp"

namespace espalier::detail::templates {

inline kernels::SplitK split_k_argument(codegen::Launch& launch, const codegen::KSplits& splits,
                                        int count) {
  return {launch.writes(splits.partials.get()),
          static_cast<kernels::u32*>(launch.writes(splits.arrivals.get())), count};
}

}  // namespace espalier::detail::templates
