// Telling a decimal mark from a separator of thousands.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "io/lines.hpp"

namespace espalier::detail {

/// Whether a field is a number in any locale, with or without separators of thousands.
bool is_number(std::string_view field);

/// Parses the numbers of one table. If no decimal mark is given, it reads any point or comma as
/// one, and `check` then verifies that the table as a whole supports that reading.
class DecimalMarks {
 public:
  DecimalMarks(std::size_t columns, std::optional<char> given) : columns_(columns), given_(given) {}

  /// Parses a field. Returns nothing if it is not a number.
  std::optional<double> read(const Lines& lines, std::string_view field, std::size_t column);

  /// Refuses a table in which every mark could as well separate thousands.
  void check(const InputFile& file, char separator) const;

 private:
  struct Column {
    bool marked = false, whole = false;
  };

  void observe(const Lines& lines, std::string_view number, std::size_t column);

  std::vector<Column> columns_;
  std::optional<char> given_;
  std::string_view first_;  ///< The first number that has a mark.
  std::int64_t first_line_ = 0;
  char mark_ = '.';
  bool certain_ = false;
};

}  // namespace espalier::detail
