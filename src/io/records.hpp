// Points as binary records with named fields, as in PCD files and NumPy's structured arrays.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "io/point_table.hpp"

namespace espalier::detail {

/// A numeric field. Its value in record I lies at `offset + I * stride`.
struct RecordField {
  std::string name;
  Encoding encoding;
  std::size_t offset = 0, stride = 0;

  /// PCL and ROS keep a colour in the bytes of one float or integer, blue lowest.
  bool is_packed_color() const;
};

/// Adds the fields of an array of `count` numbers: NAME for one, and otherwise NAME_0, NAME_1…
void add_fields(const InputFile& file, std::vector<RecordField>& fields, const RecordField& first,
                std::uint64_t count);

/// `bytes` must hold every field of `rows` records. A packed colour becomes several columns.
PointTable read_records(const InputFile& file, std::span<const RecordField> fields,
                        std::string_view bytes, std::size_t rows, const LoadPointsOptions& options);

}  // namespace espalier::detail
