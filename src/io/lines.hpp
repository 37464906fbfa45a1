// Text as editors and spreadsheets save it: its encodings, its lines and its numbers.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "io/file.hpp"

namespace espalier::detail {

/// Reads the rest of the file, without its byte-order mark. UTF-16 with a mark becomes UTF-8.
std::string read_text(InputFile& file);

/// Iterates over lines that end in LF, CRLF or CR. A copy advances independently.
class Lines {
 public:
  /// A line of more than `longest` bytes is refused.
  Lines(const InputFile& file, std::string_view text, std::size_t longest = SIZE_MAX)
      : file_(&file), rest_(text), longest_(longest) {}

  /// Moves to the next line that is not blank, if there is one.
  bool next();
  /// The current line, without its line ending.
  std::string_view line() const { return line_; }
  /// All that follows `line()`, starting with its ending.
  std::string_view rest() const { return rest_; }
  std::int64_t number() const { return number_; }

  /// Throws "op: 'path' line N message".
  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    file_->refuse("line ", number_, ' ', parts...);
  }

 private:
  const InputFile* file_;
  std::string_view line_, rest_;
  std::size_t longest_;
  std::int64_t number_ = 0;
};

constexpr bool is_blank(char c) { return c == ' ' || c == '\t'; }
constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }

std::string_view trimmed(std::string_view text);
std::string lower_case(std::string_view text);

/// Removes the first run of anything but blanks from `text`, and returns it.
std::string_view take_word(std::string_view& text);

/// Quotes `text` for a message, shortened and with control characters replaced.
std::string excerpt(std::string_view text);

/// Parses a number with a decimal point or comma, "nan" or "inf", whatever the locale.
std::optional<double> parse_real(std::string_view text);
/// Parses a non-negative integer.
std::optional<std::int64_t> parse_count(std::string_view text);

}  // namespace espalier::detail
