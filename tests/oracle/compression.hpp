// Quantisation and 2:4 pruning. Scales and zero points broadcast.
#pragma once

#include "oracle/array.hpp"

namespace oracle {

/// To the 256 integers from `least`. The quotient is rounded to float32 first.
Array quantize(const Array& x, const Array& scale, const Array& zero, double least);

/// Of each four adjacent elements, keeps the two of greatest magnitude, and of equals the earlier.
Array prune_fours(const Array& x);

}  // namespace oracle
