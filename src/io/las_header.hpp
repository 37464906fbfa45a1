// What precedes the points of a LAS or LAZ file, in versions 1.0 to 1.4.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "io/point_table.hpp"

namespace espalier::detail {

/// A point format's record size, and the offsets of its optional fields; 0 for one that it lacks.
struct LasFormat {
  std::size_t bytes, gps_time, color, infrared;
  /// Formats 6 to 10 have wider fields than 0 to 5.
  bool extended;
};

/// A number in the extra bytes that follow each record's standard ones.
struct LasAttribute {
  std::string name;
  Encoding encoding;
  std::size_t at;
  double scale = 1, offset = 0;
};

struct LasHeader {
  LasFormat format;
  bool compressed;
  std::size_t record_bytes;
  std::uint64_t points_start, points;
  /// Where the points must end: at the extended records, the waveforms or the file's end.
  std::uint64_t points_end;
  Position scale, offset;
  /// Whether the coordinate reference system has x and y in degrees.
  bool geographic = false;
  std::vector<LasAttribute> attributes = {};
  std::vector<std::string> warnings = {};
};

/// Parses and checks the header. `bytes` is the whole file.
LasHeader read_las_header(const InputFile& file, std::string_view bytes);

}  // namespace espalier::detail
