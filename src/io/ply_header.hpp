// The header of a PLY file: its elements in order, each with a count and a list of properties.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/binary.hpp"
#include "io/lines.hpp"

namespace espalier::detail {

struct PlyProperty {
  std::string name;
  Encoding value;
  std::optional<Encoding> length;  ///< The encoding of a list's length; absent for a scalar.
};

struct PlyElement {
  std::string name;
  std::int64_t count = 0;
  std::vector<PlyProperty> properties;
};

struct PlyHeader {
  bool ascii = false;
  std::vector<PlyElement> elements;
};

/// Parses the header, and leaves `lines` on its last line.
PlyHeader read_ply_header(const InputFile& file, Lines& lines);

}  // namespace espalier::detail
