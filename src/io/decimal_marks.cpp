#include "io/decimal_marks.hpp"

#include <algorithm>

namespace espalier::detail {
namespace {

constexpr const char* kGiveMark = "give the option .decimal_mark = '.' or ','";

constexpr char other_mark(char mark) { return mark == '.' ? ',' : '.'; }

/// Whether `group` divides the digits into threes, as in "-12,345,678".
bool is_grouped(std::string_view whole, char group) {
  // Skip the sign, which may be a Unicode minus of several bytes.
  whole.remove_prefix(std::min(whole.find_first_of("0123456789.,"), whole.size()));
  if (whole.size() < 5 || whole.size() % 4 == 0 || whole.starts_with('0')) return false;
  for (std::size_t i = 0; i < whole.size(); ++i) {
    if ((whole.size() - i) % 4 == 0 ? whole[i] != group : !is_digit(whole[i])) return false;
  }
  return true;
}

/// Parses a number whose decimal mark is `mark`, and in which the other mark may separate
/// thousands.
std::optional<double> parse_with_mark(std::string_view field, char mark) {
  const char group = other_mark(mark);
  if (field.find(group) == std::string_view::npos) return parse_real(field);
  const std::string_view whole = field.substr(0, field.find(mark));
  if (!is_grouped(whole, group)) return {};
  std::string plain(whole);
  std::erase(plain, group);
  return parse_real(plain.append(field.substr(whole.size())));
}

}  // namespace

bool is_number(std::string_view field) {
  return parse_with_mark(field, '.') || parse_with_mark(field, ',');
}

std::optional<double> DecimalMarks::read(const Lines& lines, std::string_view field,
                                         std::size_t column) {
  const std::optional<double> value = given_ ? parse_with_mark(field, *given_) : parse_real(field);
  if (value && !given_) observe(lines, field, column);
  if (value || !is_number(field)) return value;
  if (given_) lines.refuse("has ", excerpt(field), ", whose decimal mark is not '", *given_, '\'');
  lines.refuse("has separators of thousands in ", excerpt(field), "; ", kGiveMark);
}

void DecimalMarks::observe(const Lines& lines, std::string_view number, std::size_t column) {
  const auto mark = std::ranges::find_if(number, [](char c) { return c == '.' || c == ','; });
  const bool marked = mark != number.end();
  if (is_digit(number.back())) (marked ? columns_[column].marked : columns_[column].whole) = true;
  if (!marked) return;

  if (first_.empty()) {
    first_ = number;
    first_line_ = lines.number();
    mark_ = *mark;
  } else if (*mark != mark_) {
    lines.refuse("mixes the decimal marks of ", excerpt(first_), " and ", excerpt(number),
                 "; if one separates thousands, ", kGiveMark);
  }
  certain_ = certain_ || !is_grouped(number, mark_);
}

void DecimalMarks::check(const InputFile& file, char separator) const {
  if (certain_ || first_.empty()) return;
  // Three decimals after a point are common, but then every number in the column has them, even
  // whole ones. And a file whose points separate thousands does not use commas between fields.
  const auto mixed = [](const Column& column) { return column.marked && column.whole; };
  // Real positions would also have decimals in more than one column.
  const bool partly = separator == ';' && std::ranges::count_if(columns_, &Column::marked) < 2;
  if (mark_ == '.' && !partly && (separator == ',' || std::ranges::none_of(columns_, mixed)))
    return;
  file.refuse("line ", first_line_, " has ", excerpt(first_), ", and no number shows whether that ",
              mark_ == ',' ? "comma" : "point", " is a decimal mark or separates thousands; ",
              kGiveMark);
}

}  // namespace espalier::detail
