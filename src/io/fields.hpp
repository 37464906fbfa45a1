// The fields of one line of a table.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace espalier::detail {

/// The separators to try. A space stands for any run of blanks. In a tie the earlier one wins.
inline constexpr std::array kSeparators{';', '\t', '|', ',', ' '};

/// This allows 256 bytes for each of `kMaxColumns`, and bounds the memory that fields take.
inline constexpr std::size_t kMaxLineBytes = 1 << 20;

using Fields = std::vector<std::string_view>;

/// Splits a line into `fields`, and strips their blanks and quotes and any trailing comment.
void split(std::string_view line, char separator, Fields& fields);

/// The number of fields without the empty ones at the end.
std::size_t filled_width(const Fields& fields);

/// Returns the count on a line that holds one non-negative integer and nothing else.
std::optional<std::int64_t> count_in(const Fields& fields);

/// If the line is a comment, returns its text without the comment mark.
std::optional<std::string_view> comment_in(std::string_view line);

/// Whether a field is empty, or is a word for a missing value such as "NA".
bool is_missing(std::string_view field);

}  // namespace espalier::detail
