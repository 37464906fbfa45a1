// How each dtype rounds and stores a number.
#pragma once

#include <cstddef>
#include <vector>

#include "espalier/core/dtype.hpp"
#include "oracle/array.hpp"

namespace oracle {

using espalier::DType;

/// Converts reals. Floating types round to nearest even; integers truncate and saturate.
double rounded(double value, DType dtype);
Array rounded(const Array& x, DType dtype);

/// Reduces whole numbers to the range of int32, int8 or uint8, as overflow does.
Array wrapped(const Array& x, DType dtype);

/// The gap between `value` and the next number of that dtype; 0 for an integer type.
double spacing(double value, DType dtype);

std::vector<std::byte> encode(const Array& x, DType dtype);
Array decode(const std::vector<std::byte>& bytes, const Sizes& shape, DType dtype);

}  // namespace oracle
