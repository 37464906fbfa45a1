// Convolution, pooling and resizing of dense [items, channels, sizes…] arrays, as PyTorch's
// documentation defines them. A step has one entry for each spatial axis.
#pragma once

#include "espalier/ops/dense.hpp"
#include "oracle/axes.hpp"

namespace oracle {

struct GridSteps {
  Sizes stride, padding, dilation;
};

Array grid_conv(const Array& x, const Array& weight, const GridSteps& steps, std::int64_t groups);
Array grid_conv_transpose(const Array& x, const Array& weight, const GridSteps& steps,
                          const Sizes& output_padding, std::int64_t groups);

/// Windows are cut at the end of the padding. `filler` stands in the padding, unless it is NaN.
Array grid_pool(const Array& x, const Sizes& kernel, const GridSteps& steps, bool ceil_mode,
                Reduction op, double filler);

Array resize(const Array& x, const Sizes& size, espalier::Interpolation mode,
             bool align_corners = false);
Array pad_axis(const Array& x, int axis, std::int64_t before, std::int64_t after,
               espalier::PadMode mode);

}  // namespace oracle
