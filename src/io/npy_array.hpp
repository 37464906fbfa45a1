// An array as a .npy file stores it.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "espalier/core/device.hpp"
#include "espalier/core/dtype.hpp"
#include "io/binary.hpp"
#include "io/records.hpp"

namespace espalier::detail {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

/// No header reaches beyond this many bytes of its file.
inline constexpr std::size_t kMaxNpyStartBytes = (1 << 20) + 12;

struct NpyHeader {
  /// NumPy's code for the dtype, such as "<f4". It is empty for a structured dtype.
  std::string descr;
  /// Absent unless each element is one number.
  std::optional<Encoding> encoding;
  /// For a structured dtype: its numeric fields, and the names of its other fields.
  std::vector<RecordField> fields;
  std::vector<std::string> other_fields;
  /// Absent if the array holds Python objects, or has an unknown dtype.
  std::optional<std::size_t> item_size;
  Shape shape;
  bool fortran_order = false;
  /// Where the elements begin.
  std::size_t length = 0;
};

/// `start` is the whole of a .npy file, or at least its first `kMaxNpyStartBytes`.
NpyHeader read_npy_header(const InputFile& file, std::string_view start);

/// Extracts the elements from the `bytes` of a whole .npy file, and puts them in row-major order.
std::string npy_elements(const InputFile& file, const NpyHeader& header, std::string bytes);

[[noreturn]] void refuse_npy_dtype(const InputFile& file, const NpyHeader& header);

/// Returns the nearest dtype that Espalier has, or throws if there is none.
DType npy_dtype(const InputFile& file, const NpyHeader& header);

/// NumPy's code for a dtype, such as "<f4"; empty if it has none.
std::string npy_code(DType dtype);

/// Converts the `whole` of a .npy file as `load_npy` does.
Tensor npy_tensor(const InputFile& file, const NpyHeader& header, std::string whole, Device device);

/// The bytes of a .npy file that come before its elements.
std::string npy_start(std::string_view code, const Shape& shape);
std::string npy_start(const OutputFile& file, const Tensor& tensor);

}  // namespace espalier::detail
