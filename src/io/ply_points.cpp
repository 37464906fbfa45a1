// The reader parses every element, not only the vertices, since nothing else reveals a wrong count.
#include <cmath>

#include "io/column_names.hpp"
#include "io/ply_header.hpp"
#include "io/point_table.hpp"
#include "io/records.hpp"

namespace espalier::detail {
namespace {

/// Reads the body of an ASCII file, which has one record on each line.
class AsciiBody {
 public:
  explicit AsciiBody(const Lines& header) : lines_(header) {}

  bool start_record() {
    if (!lines_.next()) return false;
    words_ = lines_.line();
    return true;
  }

  std::optional<double> read(const Encoding& /*encoding*/) {
    const std::string_view word = take_word(words_);
    if (word.empty()) refuse("has fewer numbers than the header declares");
    const std::optional<double> value = parse_real(word);
    if (!value) refuse("has ", excerpt(word), " where a number belongs");
    return value;
  }

  void end_record() const {
    if (!trimmed(words_).empty()) refuse("has more numbers than the header declares");
  }

  void finish() {
    if (lines_.next()) refuse("comes after all that the header declares");
  }

  [[noreturn]] void refuse(const auto&... parts) const { lines_.refuse(parts...); }

 private:
  Lines lines_;
  std::string_view words_;
};

/// Reads the body of a binary file, whose numbers are packed without gaps.
class BinaryBody {
 public:
  BinaryBody(const InputFile& file, std::string_view bytes) : file_(file), rest_(bytes) {}

  bool start_record() const { return !rest_.empty(); }

  std::optional<double> read(const Encoding& encoding) {
    if (rest_.size() < encoding.size) return {};
    const auto value = encoding.read<double>(rest_.data());
    rest_.remove_prefix(encoding.size);
    return value;
  }

  void end_record() const {}

  /// Takes all of an element's records at once, unless it has a list or the file ends first. They
  /// go into `table`, if that is given.
  bool read_all(const PlyElement& element, PointTable* table) {
    std::vector<RecordField> fields;
    std::size_t size = 0;
    for (const PlyProperty& property : element.properties) {
      if (property.length) return false;
      fields.push_back({"", property.value, size});
      size += property.value.size;
    }
    if (std::size_t(element.count) > rest_.size() / size) return false;
    for (RecordField& field : fields) field.stride = size;
    if (table != nullptr) table->fill(fields, rest_, element.count);
    rest_.remove_prefix(element.count * size);
    return true;
  }

  void finish() const {
    if (rest_.empty() || rest_ == "\n" || rest_ == "\r\n") return;
    refuse("has ", rest_.size(), " bytes more than its header declares: a count is wrong, or it ",
           "was copied as text");
  }

  [[noreturn]] void refuse(const auto&... parts) const { file_.refuse(parts...); }

 private:
  const InputFile& file_;
  std::string_view rest_;
};

/// Reads one record's scalar properties into `row`, and skips lists. False if the file ends first.
template <class Body>
bool read_record(Body& body, const PlyElement& element, std::vector<double>& row) {
  if (!body.start_record()) return false;
  row.clear();
  for (const PlyProperty& property : element.properties) {
    const std::optional<double> value = body.read(property.length.value_or(property.value));
    if (!value) return false;
    if (!property.length) {
      row.push_back(*value);
      continue;
    }
    if (!(*value >= 0 && *value <= 0x1p53 && *value == std::floor(*value))) {
      body.refuse("has a list ", excerpt(property.name), " of length ", *value);
    }
    for (auto left = static_cast<std::int64_t>(*value); left > 0; --left) {
      if (!body.read(property.value)) return false;
    }
  }
  body.end_record();
  return true;
}

template <class Body>
void read_body(const InputFile& file, Body body, const PlyHeader& header,
               const PlyElement& vertices, PointTable& table) {
  std::vector<double> row;
  for (const PlyElement& element : header.elements) {
    if (element.properties.empty()) continue;
    if constexpr (std::is_same_v<Body, BinaryBody>) {
      if (body.read_all(element, &element == &vertices ? &table : nullptr)) continue;
    }
    for (std::int64_t done = 0; done < element.count; ++done) {
      if (!read_record(body, element, row)) {
        file.refuse("is truncated: it has ", done, " of the ", element.count, ' ',
                    excerpt(element.name), " elements that its header declares");
      }
      if (&element == &vertices) table.add(row);
    }
  }
  body.finish();
}

PositionColumns vertex_position(const InputFile& file, const std::vector<std::string>& names) {
  PositionColumns position;
  for (int axis = 0; axis < 3; ++axis) {
    // Beside "x", "X" is just another column.
    const bool exact = std::ranges::count(names, kAxisNames[axis]) > 0;
    const auto matches = [&](const std::string& name) {
      return (exact ? name : lower_case(name)) == kAxisNames[axis];
    };
    if (const auto count = std::ranges::count_if(names, matches); count != 1) {
      file.refuse("has vertices with ", count == 0 ? "no" : "more than one", " property '",
                  kAxisNames[axis], "' among ", excerpt(join(names)), "; ", kGivePosition);
    }
    position[axis] = std::ranges::find_if(names, matches) - names.begin();
  }
  return position;
}

PointTable table_for(const InputFile& file, const PlyElement& vertices,
                     const LoadPointsOptions& options) {
  std::vector<std::string> names, warnings;
  for (const PlyProperty& property : vertices.properties) {
    if (property.length) {
      warnings.push_back(str("the list ", excerpt(property.name), " was left out"));
    } else {
      names.push_back(property.name);
    }
  }
  PointTable table(file, names,
                   options.position.empty()
                       ? vertex_position(file, names)
                       : given_position(file, {names.begin(), names.end()}, options.position));
  table.warnings = std::move(warnings);
  return table;
}

}  // namespace

PointTable read_ply_points(InputFile& file, const LoadPointsOptions& options) {
  const std::string bytes = read_text(file);
  Lines lines(file, bytes);
  const PlyHeader header = read_ply_header(file, lines);

  const auto count = std::ranges::count(header.elements, "vertex", &PlyElement::name);
  if (count != 1) file.refuse("has ", count == 0 ? "no" : "more than one", " element 'vertex'");
  const PlyElement& vertices = *std::ranges::find(header.elements, "vertex", &PlyElement::name);
  PointTable table = table_for(file, vertices, options);
  // The declared count may be wrong, so reserve no more than the file could hold.
  std::size_t least_bytes = 0;
  for (const PlyProperty& property : vertices.properties) {
    least_bytes += header.ascii ? 2 : property.length.value_or(property.value).size;
  }
  table.reserve(std::min<std::size_t>(vertices.count, bytes.size() / least_bytes));

  if (header.ascii) {
    read_body(file, AsciiBody(lines), header, vertices, table);
  } else {
    // Where lines end in CR alone, an LF after the header is the first byte of a number.
    std::string_view body = lines.rest();
    const bool crlf = body.starts_with("\r\n") && bytes.find('\n') < bytes.size() - body.size();
    if (!body.empty()) body.remove_prefix(crlf ? 2 : 1);
    read_body(file, BinaryBody(file, body), header, vertices, table);
  }
  return table;
}

}  // namespace espalier::detail
