// The ops that go from one set of voxels to a coarser or a finer one.
#pragma once

#include <cstdint>
#include <vector>

#include "oracle/sparse.hpp"

namespace oracle {

/// A fine row and a coarse one that meet at a tap, or as a parent and its child of that number.
struct Link {
  std::int64_t fine, coarse, tap;
};

/// Two sets, one of which was made from the other. The features of that one mean nothing.
struct Step {
  Sparse fine, coarse;
  std::vector<Link> links;
  std::int64_t taps;
};

struct Window {
  Triple kernel, stride, padding = {0, 0, 0}, dilation = {1, 1, 1};
  Triple output_padding = {0, 0, 0};
};

Step parents(const Sparse& x, Triple factor);
/// `mask` is [rows, children].
Step children(const Sparse& x, Triple factor, const Array& mask);
Step strided(const Sparse& x, const Window& window);
Step transposed(const Sparse& x, const Window& window);

// Going down, `x` has the fine rows; going up, the coarse ones.
Sparse pool(const Step& step, const Array& x, Reduction op);
Sparse upsample(const Step& step, const Array& x);
Sparse spatial2channel(const Step& step, const Array& x);
Sparse channel2spatial(const Step& step, const Array& x);
/// `weight` is [Co, Kx, Ky, Kz, Ci / groups].
Sparse convolve_down(const Step& step, const Array& x, const Array& weight);
Sparse convolve_up(const Step& step, const Array& x, const Array& weight);

}  // namespace oracle
