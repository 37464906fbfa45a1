// Text files with one point on each line. After the first point, a line that cannot be parsed is an
// error, and is never skipped.
#include <cmath>

#include "io/decimal_marks.hpp"
#include "io/fields.hpp"
#include "io/point_table.hpp"
#include "io/text_layout.hpp"

namespace espalier::detail {
namespace {

/// Checks the point counts of a PTS file, which declares one before each scan.
class Counts {
 public:
  Counts(const InputFile& file, std::optional<std::int64_t> first)
      : file_(file), declared_(first) {}

  void add_point() { ++found_; }

  /// Starts the next scan, if the line is a count and the file has counts.
  bool take(const Fields& fields) {
    const std::optional<std::int64_t> count = count_in(fields);
    if (!count || !declared_) return false;
    check();
    declared_ = count;
    found_ = 0;
    return true;
  }

  void check() const {
    if (!declared_ || found_ == *declared_) return;
    file_.refuse(found_ < *declared_ ? "is truncated" : "has a wrong count", ": it declares ",
                 *declared_, " points where it has ", found_);
  }

 private:
  const InputFile& file_;
  std::optional<std::int64_t> declared_;
  std::int64_t found_ = 0;
};

/// Whether a line is only a ruler such as "-----", or a spreadsheet's empty row.
bool is_decoration(std::string_view line) {
  return line.find_first_not_of("-=_*+|;,\" \t\x1a") == std::string_view::npos;
}

}  // namespace

PointTable read_text_points(InputFile& file, const LoadPointsOptions& options) {
  const std::string text = read_text(file);
  if (const std::size_t zero = text.find('\0'); zero != std::string::npos) {
    Lines lines(file, std::string_view(text).substr(0, zero + 1));
    while (lines.next()) continue;
    lines.refuse(
        "has a zero byte: the file is damaged, compressed, UTF-32, or UTF-16 without a "
        "byte-order mark; save it as UTF-8 text");
  }

  const TextLayout layout = find_text_layout(file, text, options);
  const std::size_t width = layout.names.size();
  std::vector<std::string> names;
  for (const std::size_t field : layout.numeric) names.push_back(layout.names[field]);
  PointTable table(file, names);
  table.warnings = layout.warnings;

  Counts counts(file, layout.count);
  DecimalMarks marks(names.size(), options.decimal_mark);
  Fields fields;
  std::vector<double> row(names.size());
  for (Lines lines(file, text, kMaxLineBytes); lines.next();) {
    const std::string_view line = lines.line();
    // The header line is repeated where files were concatenated.
    if (lines.number() < layout.first_line || line == layout.header) continue;
    if (comment_in(line) || is_decoration(line)) continue;

    split(line, layout.separator, fields);
    const auto fits = [&] { return fields.size() >= width && filled_width(fields) <= width; };
    // Tabs may just align the columns.
    if (!fits() && layout.separator == '\t') split(line, ' ', fields);
    if (counts.take(fields)) continue;
    if (!fits()) {
      if (std::ranges::count(line, '"') % 2 != 0) {
        lines.refuse("has an unpaired quote; a field cannot span lines: ", excerpt(line));
      }
      lines.refuse("has ", filled_width(fields), " fields where a point has ", width, ": ",
                   excerpt(line));
    }

    for (std::size_t column = 0; column < row.size(); ++column) {
      const std::string_view field = fields[layout.numeric[column]];
      const std::optional<double> value = marks.read(lines, field, column);
      if (!value && !is_missing(field)) {
        lines.refuse("has ", excerpt(field), " where a number belongs, in column ",
                     excerpt(table.columns[column]));
      }
      row[column] = value.value_or(NAN);
    }
    table.add(row);
    counts.add_point();
  }
  counts.check();
  marks.check(file, layout.separator);
  const std::size_t rows = table.values.size() / names.size() + table.dropped;
  if (!options.transposed && layout.header.empty() && may_be_transposed(rows, names.size())) {
    file.refuse("has ", rows, " lines of ", names.size(), " numbers, so its points may be its ",
                "columns; save it with a point on each line, or if it has that, give the option ",
                ".transposed = false");
  }
  return table;
}

}  // namespace espalier::detail
