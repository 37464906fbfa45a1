// The table of what attention's kernel does.
#pragma once

#include "counts.hpp"

namespace bench {

/// Returns whether the kernels are within their limits. With `limited_only`, all but those in
/// float16 are left out.
bool report_attention(const Standin& standin, const es::Tensor& coords, bool limited_only);

}  // namespace bench
