// The table of what a convolution's kernel does.
#pragma once

#include "counts.hpp"

namespace bench {

/// Runs on `coords`, and works out the MMA work for `whole` from its map. Returns whether the
/// float16 kernels are within their limits; with `limited_only`, the others are left out.
bool report_products(const Standin& standin, const es::Tensor& coords, const es::Tensor& whole,
                     bool limited_only);

}  // namespace bench
