#include "io/ply_header.hpp"

namespace espalier::detail {
namespace {

/// Far above the 4,096 columns of a point, which take a line each.
constexpr std::int64_t kMaxPlyHeaderLines = 100'000;

struct PlyType {
  std::string_view name, sized_name;
  char kind;
  std::size_t size;
};

/// The format has no 64-bit integers, but some writers use them anyway.
constexpr PlyType kPlyTypes[]{{"char", "int8", 'i', 1},     {"uchar", "uint8", 'u', 1},
                              {"short", "int16", 'i', 2},   {"ushort", "uint16", 'u', 2},
                              {"int", "int32", 'i', 4},     {"uint", "uint32", 'u', 4},
                              {"int64", "int64", 'i', 8},   {"uint64", "uint64", 'u', 8},
                              {"float", "float32", 'f', 4}, {"double", "float64", 'f', 8}};

PlyProperty parse_property(const Lines& lines, std::string_view words, bool big_endian) {
  const auto encoding = [&](std::string_view word) -> Encoding {
    const std::string name = lower_case(word);
    for (const PlyType& type : kPlyTypes) {
      if (name == type.name || name == type.sized_name) return {type.kind, type.size, big_endian};
    }
    lines.refuse("has the unknown type ", excerpt(word));
  };

  PlyProperty property;
  std::string_view type = take_word(words);
  if (lower_case(type) == "list") {
    property.length = encoding(take_word(words));
    type = take_word(words);
  }
  property.value = encoding(type);
  property.name = trimmed(words);
  if (property.name.empty()) lines.refuse("has a property without a name");
  return property;
}

PlyElement parse_element(const Lines& lines, std::string_view words) {
  const std::string name = lower_case(take_word(words));
  const std::optional<std::int64_t> count = parse_count(trimmed(words));
  if (!count) lines.refuse("has ", excerpt(trimmed(words)), " where an element's count belongs");
  return {name, *count};
}

}  // namespace

PlyHeader read_ply_header(const InputFile& file, Lines& lines) {
  if (!lines.next()) file.refuse("is empty");
  if (lower_case(trimmed(lines.line())) != "ply") {
    file.refuse("is not a PLY file: it starts with ", excerpt(lines.line()));
  }

  PlyHeader header;
  std::string format;
  while (lines.next()) {
    if (lines.number() > kMaxPlyHeaderLines) {
      file.refuse("has a header of more than ", kMaxPlyHeaderLines, " lines");
    }
    std::string_view words = lines.line();
    const std::string keyword = lower_case(take_word(words));
    if (keyword == "format" && format.empty()) {
      format = lower_case(take_word(words));
      header.ascii = format == "ascii";
      if (!header.ascii && format != "binary_little_endian" && format != "binary_big_endian") {
        lines.refuse("has the unknown format ", excerpt(format));
      }
    } else if (keyword == "element") {
      if (format.empty()) lines.refuse("has an element before the format is given");
      header.elements.push_back(parse_element(lines, words));
    } else if (keyword == "property") {
      if (header.elements.empty()) lines.refuse("has a property before any element");
      header.elements.back().properties.push_back(
          parse_property(lines, words, format == "binary_big_endian"));
    } else if (keyword == "end_header") {
      return header;
    } else if (keyword != "comment" && keyword != "obj_info") {
      lines.refuse("has ", excerpt(lines.line()), " where a header line or end_header belongs");
    }
  }
  file.refuse("is truncated: it ends within its header");
}

}  // namespace espalier::detail
