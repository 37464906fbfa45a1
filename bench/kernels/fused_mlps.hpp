// The kernels of a ConvNeXt block, with its two linear layers apart and joined.
#pragma once

#include "counts.hpp"

namespace bench {

/// Prints a table, and returns whether no joined kernel spills. If `joined_only`, it has only
/// those.
bool report_fused_mlps(const Standin& standin, const es::Tensor& coords, bool joined_only);

}  // namespace bench
