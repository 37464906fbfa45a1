// The table of what the kernel of a weight's gradient does.
#pragma once

#include "counts.hpp"

namespace bench {

/// Returns whether the kernels are within their limits. With `limited_only`, all but those in
/// float16 at 128 channels are left out.
bool report_weight_gradients(const Standin& standin, const es::Tensor& coords, bool limited_only);

}  // namespace bench
