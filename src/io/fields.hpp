// The fields of one line of a table.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace espalier::detail {

/// A space stands for any run of blanks. Where two fit a line equally well, the earlier is meant.
inline constexpr std::array kSeparators{';', '\t', '|', ',', ' '};

/// It leaves 256 bytes for each of the most columns, and bounds the memory that fields take.
inline constexpr std::size_t kMaxLineBytes = 1 << 20;

using Fields = std::vector<std::string_view>;

/// Fields lose their blanks and quotes, and the line a comment at its end.
void split(std::string_view line, char separator, Fields& fields);

/// The number of fields without the empty ones at the end.
std::size_t filled_width(const Fields& fields);

/// The count, if a line has one and nothing else.
std::optional<std::int64_t> count_in(const Fields& fields);

/// What follows the mark, if the line is a comment.
std::optional<std::string_view> comment_in(std::string_view line);

/// Whether a field is empty, or says that it is.
bool is_missing(std::string_view field);

}  // namespace espalier::detail
