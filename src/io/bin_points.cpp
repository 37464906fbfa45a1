// The format: records of float32 and nothing else, as KITTI and nuScenes store their scans.
#include <cfloat>
#include <cmath>

#include "io/point_table.hpp"
#include "io/record_width.hpp"

namespace espalier::detail {
namespace {

/// Returns the fraction of sampled x, y and z values that are too tiny or too huge for a sensor. It
/// is high for data that is not float32 in this byte order, whose exponents are arbitrary.
double absurd_share(std::string_view bytes, Encoding encoding, std::size_t width) {
  const std::size_t record = width * encoding.size, rows = bytes.size() / record;
  int absurd = 0, seen = 0;
  for (std::size_t row = 0; row < rows; row += rows / 1024 + 1) {
    for (std::size_t axis = 0; axis < 3; ++axis, ++seen) {
      const float size =
          std::abs(encoding.read<float>(&bytes[row * record + axis * encoding.size]));
      absurd += (size > 0 && size < 1e-25f) || (size > 1e12f && size < FLT_MAX);
    }
  }
  return static_cast<double>(absurd) / std::max(seen, 1);
}

}  // namespace

PointTable read_bin_points(InputFile& file, const LoadPointsOptions& options) {
  const std::optional<int> columns = options.columns;
  const std::string bytes = file.read_rest();
  const std::size_t count = bytes.size() / sizeof(float);

  // The record width is not known yet, so treat every number as part of a position.
  constexpr Encoding kLittle{}, kBig{.big_endian = true};
  const bool swapped = 4 * absurd_share(bytes, kBig, 3) < absurd_share(bytes, kLittle, 3);
  const Encoding encoding = swapped ? kBig : kLittle;

  const std::optional<std::size_t> width = columns ? *columns : infer_record_width(bytes, encoding);
  if (absurd_share(bytes, encoding, width.value_or(3)) > 1. / 16) {
    file.refuse(
        "does not hold records of float32: its positions would be absurd. "
        "It may be float64, text or compressed");
  }
  if (!width) {
    file.refuse("does not show how many of its ", count,
                " numbers make a point; give the option .columns (KITTI has 4, nuScenes 5)");
  }
  if (bytes.size() % (*width * sizeof(float)) != 0) {
    file.refuse("is truncated, or does not have the ", *width, " columns ",
                columns ? "given" : "inferred without the option .columns", ": its ", bytes.size(),
                " bytes are no multiple of ", *width * sizeof(float));
  }
  PointTable table = PointTable::from_matrix(file, bytes, encoding, *width, options);
  if (!columns && *width == 3 && count % 6 == 0) {
    table.warnings.emplace_back(
        "a point is taken to be 3 numbers; if it has a second position, give the option .columns");
  }
  return table;
}

}  // namespace espalier::detail
