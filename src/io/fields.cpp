#include "io/fields.hpp"

#include <algorithm>

#include "io/lines.hpp"

namespace espalier::detail {
namespace {

/// Returns the length of the quoted string that `text` starts with, or 0. Inner quotes are doubled.
std::size_t quotation_length(std::string_view text) {
  if (!text.starts_with('"') && !text.starts_with('\'')) return 0;
  for (std::size_t at = 1; at < text.size(); ++at) {
    if (text[at] == text[0] && (++at == text.size() || text[at] != text[0])) return at;
  }
  return 0;
}

}  // namespace

void split(std::string_view line, char separator, Fields& fields) {
  const auto separates = [&](char c) { return separator == ' ' ? is_blank(c) : c == separator; };
  const auto is_padding = [&](char c) { return is_blank(c) && (c != '\t' || separator != '\t'); };

  fields.clear();
  while (true) {
    while (!line.empty() && is_padding(line.front())) line.remove_prefix(1);
    if (separator == ' ' && (line.empty() || comment_in(line))) return;

    const std::size_t quoted = quotation_length(line);
    std::size_t end = quoted;
    for (; end < line.size() && !separates(line[end]); ++end) {
      if (is_blank(line[end]) && line.substr(end + 1).starts_with("# ")) line = line.substr(0, end);
    }
    const std::string_view field = trimmed(line.substr(0, end));
    const bool is_quotation = quoted > 0 && quoted == field.size();
    fields.push_back(is_quotation ? trimmed(field.substr(1, quoted - 2)) : field);
    if (end >= line.size()) return;
    line.remove_prefix(end + 1);
  }
}

std::size_t filled_width(const Fields& fields) {
  std::size_t width = fields.size();
  while (width > 0 && fields[width - 1].empty()) --width;
  return width;
}

std::optional<std::int64_t> count_in(const Fields& fields) {
  return filled_width(fields) == 1 ? parse_count(fields[0]) : std::nullopt;
}

std::optional<std::string_view> comment_in(std::string_view line) {
  // Trim only the front, because `split` calls this at every field of a line.
  line = {std::ranges::find_if_not(line, is_blank), line.end()};
  if (!line.starts_with('#') && !line.starts_with('%') && !line.starts_with("//")) return {};
  // A spreadsheet's error in the first column must not pass for a comment.
  for (const char* error : {"#N/A", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"}) {
    if (line.starts_with(error)) return {};
  }
  return trimmed(line.substr(std::min(line.find_first_not_of("#%/ \t"), line.size())));
}

bool is_missing(std::string_view field) {
  constexpr std::array kWords{"", "na", "n/a", "#n/a", "null", "none"};
  return std::ranges::count(kWords, lower_case(field)) > 0;
}

}  // namespace espalier::detail
