// An array as a .npy file stores it.
#pragma once

#include <string>
#include <string_view>

#include "espalier/core/dtype.hpp"
#include "io/binary.hpp"

namespace espalier::detail {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

struct NpyArray {
  Encoding encoding;
  DType dtype = float32;  ///< The nearest that Espalier has.
  Shape shape;
  std::string bytes;  ///< In row-major order, whichever the file has.
};

/// The header is checked against the file's size before the elements are allocated.
NpyArray read_npy_array(InputFile& file);

/// NumPy's code for a dtype, such as "<f4"; empty if it has none.
std::string npy_code(DType dtype);

}  // namespace espalier::detail
