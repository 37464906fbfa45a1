// The points of a LAS or LAZ file. Columns have the names that laspy gives them.
#include "io/column_names.hpp"
#include "io/las_header.hpp"
#include "io/laz.hpp"

namespace espalier::detail {
namespace {

/// A number in a record, or `bits` bits of a byte from `shift` on.
struct LasColumn : LasAttribute {
  int shift = 0, bits = 0;

  double read(const char* record) const {
    if (bits > 0) return static_cast<unsigned char>(record[at]) >> shift & ((1 << bits) - 1);
    return encoding.read<double>(record + at) * scale + offset;
  }
};

std::vector<LasColumn> las_columns(const LasHeader& header) {
  constexpr Encoding kByte{'u', 1}, kShort{'u', 2};
  std::vector<LasColumn> columns;
  const auto add = [&](LasAttribute number, int shift = 0, int bits = 0) {
    columns.push_back({std::move(number), shift, bits});
  };
  for (std::size_t axis = 0; axis < 3; ++axis) {
    add({kAxisNames[axis], {'i', 4}, 4 * axis, header.scale[axis], header.offset[axis]});
  }
  const LasFormat& format = header.format;
  const bool wide = format.extended;
  add({"intensity", kShort, 12});
  add({"return_number", kByte, 14}, 0, wide ? 4 : 3);
  add({"number_of_returns", kByte, 14}, wide ? 4 : 3, wide ? 4 : 3);
  add({"classification", kByte, wide ? 16u : 15u}, 0, wide ? 8 : 5);
  add({"classification_flags", kByte, 15}, wide ? 0 : 5, wide ? 4 : 3);
  // Both forms give the scan angle in degrees.
  add(wide ? LasAttribute{"scan_angle", {'i', 2}, 18, 0.006}
           : LasAttribute{"scan_angle", {'i', 1}, 16});
  add({"user_data", kByte, 17});
  add({"point_source_id", kShort, wide ? 20u : 18u});
  if (format.gps_time != 0) add({"gps_time", {'f', 8}, format.gps_time});
  if (format.color != 0) {
    add({"red", kShort, format.color});
    add({"green", kShort, format.color + 2});
    add({"blue", kShort, format.color + 4});
  }
  if (format.infrared != 0) add({"nir", kShort, format.infrared});
  for (LasAttribute attribute : header.attributes) {
    attribute.at += format.bytes;
    add(attribute);
  }
  return columns;
}

}  // namespace

PointTable read_las_points(InputFile& file, const LoadPointsOptions& options) {
  const std::string bytes = file.read_rest();
  const LasHeader header = read_las_header(file, bytes);
  if (header.geographic && options.position.empty()) refuse_angles(file, "x", "y", "z");
  const std::vector<LasColumn> columns = las_columns(header);
  std::vector<std::string> names(columns.size());
  std::ranges::transform(columns, names.begin(), &LasColumn::name);
  PointTable table(file, names,
                   given_position(file, {names.begin(), names.end()}, options.position));
  table.warnings = header.warnings;

  std::vector<double> row(columns.size());
  const auto add = [&](const char* record) {
    std::ranges::transform(columns, row.begin(),
                           [&](const LasColumn& c) { return c.read(record); });
    table.add(row);
  };
  const std::uint64_t room = header.points_end - header.points_start;
  if (header.compressed) {
    // The declared count may be wrong, so cap it: a compressed point seldom takes less than a byte.
    table.reserve(std::min(header.points, room));
    LazReader reader(file, header);
    for (std::uint64_t i = 0; i < header.points; ++i) add(reader.next());
    return table;
  }

  const std::uint64_t found = room / header.record_bytes;
  const std::string_view records = std::string_view(bytes).substr(header.points_start, room);
  if (found < header.points ||
      (found > header.points &&
       records.find_first_not_of('\0', header.points * header.record_bytes) != records.npos)) {
    file.refuse(found < header.points ? "is truncated" : "has a wrong count", ": it declares ",
                header.points, " points where it has ", found);
  }
  table.reserve(header.points);
  for (std::uint64_t i = 0; i < header.points; ++i) add(&records[i * header.record_bytes]);
  return table;
}

}  // namespace espalier::detail
