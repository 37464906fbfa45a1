// How a text file lays out its points, as its first lines show.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "io/lines.hpp"
#include "io/point_table.hpp"

namespace espalier::detail {

struct TextLayout {
  char separator = ' ';
  /// The number of the line with the first point.
  std::int64_t first_line = 0;
  /// The number of points that a line above the first point declares, if there is such a line.
  std::optional<std::int64_t> count;
  /// The line that names the columns, if there is one.
  std::string_view header;
  /// The name of each field of a line; empty where the file gives none.
  std::vector<std::string> names;
  /// The fields that hold numbers: x, y and z, then the rest.
  std::vector<std::size_t> numeric;
  std::vector<std::string> warnings;
};

TextLayout find_text_layout(const InputFile& file, std::string_view text,
                            const LoadPointsOptions& options);

}  // namespace espalier::detail
