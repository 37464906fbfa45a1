// The Point Cloud Library's format: a header of keywords, then the points as text, as records, or
// as one array for each field, compressed with LZF.
#include <map>

#include "core/memo.hpp"
#include "io/codecs.hpp"
#include "io/fields.hpp"
#include "io/lines.hpp"
#include "io/records.hpp"

namespace espalier::detail {
namespace {

struct PcdField {
  std::string name;
  Encoding encoding;
  std::size_t count;

  bool is_padding() const { return name == "_"; }
  std::size_t bytes() const { return encoding.size * count; }
};

struct PcdHeader {
  std::vector<PcdField> fields;
  std::uint64_t points = 0;
  std::string data;

  std::size_t record_bytes() const {
    std::size_t bytes = 0;
    for (const PcdField& field : fields) bytes += field.bytes();
    return bytes;
  }
};

/// The words that follow each keyword.
using PcdLines = std::map<std::string, Fields>;

PcdLines read_pcd_lines(const InputFile& file, Lines& lines) {
  constexpr std::array kKeywords{"version", "fields", "size",      "type",   "count",
                                 "width",   "height", "viewpoint", "points", "data"};
  PcdLines header;
  while (!header.contains("data")) {
    if (!lines.next()) file.refuse("is truncated or no PCD file: its header has no DATA line");
    std::string_view words = trimmed(lines.line());
    if (words.starts_with('#')) continue;
    const std::string keyword = lower_case(take_word(words));
    if (std::ranges::count(kKeywords, keyword) == 0) {
      lines.refuse("is no line of a PCD header: ", excerpt(lines.line()));
    }
    split(words, ' ', header[keyword]);
  }
  return header;
}

PcdHeader read_pcd_header(const InputFile& file, Lines& lines) {
  PcdLines given = read_pcd_lines(file, lines);
  const auto number = [&](std::string_view word, std::int64_t most) {
    const std::optional<std::int64_t> value = parse_count(word);
    if (!value || *value > most) {
      file.refuse("has ", excerpt(word), " in its header, where a count up to ", most, " belongs");
    }
    return static_cast<std::size_t>(*value);
  };
  const auto single = [&](const char* keyword) -> std::optional<std::uint64_t> {
    if (given[keyword].empty()) return {};
    return number(given[keyword][0], UINT32_MAX);
  };

  const Fields &names = given["fields"], &sizes = given["size"], &types = given["type"];
  Fields& counts = given["count"];
  if (counts.empty()) counts.assign(names.size(), "1");
  if (names.empty() || sizes.size() != names.size() || types.size() != names.size() ||
      counts.size() != names.size()) {
    file.refuse("has a header without one SIZE, TYPE and COUNT for each of its FIELDS");
  }
  PcdHeader header{.data = lower_case(join(given["data"]))};
  std::size_t width = 0;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const std::string kind = lower_case(types[i]);
    const std::size_t size = number(sizes[i], 8);
    if (!std::has_single_bit(size) || !(kind == "i" || kind == "u" || (kind == "f" && size > 1))) {
      file.refuse("has a field ", excerpt(names[i]), " of the unknown type ", excerpt(types[i]),
                  " with size ", size);
    }
    header.fields.push_back(
        {std::string(names[i]), {kind[0], size}, number(counts[i], kMaxColumns)});
    width += header.fields.back().count;
  }
  check_width(file, width);
  if (width == 0) file.refuse("has a header whose every COUNT is 0");

  const std::optional<std::uint64_t> columns = single("width"), points = single("points");
  if (!columns && !points) file.refuse("has a header without WIDTH or POINTS");
  header.points = columns ? *columns * single("height").value_or(1) : *points;
  if (points && *points != header.points) {
    file.refuse("declares ", *points, " POINTS, but its WIDTH and HEIGHT make ", header.points);
  }
  return header;
}

/// Returns where each field lies in the data. With `by_field`, all the points' values of one field
/// come before those of the next.
std::vector<RecordField> pcd_layout(const InputFile& file, const PcdHeader& header, bool by_field) {
  const std::size_t record = header.record_bytes();
  std::vector<RecordField> layout;
  std::size_t offset = 0;
  for (const PcdField& field : header.fields) {
    if (!field.is_padding()) {
      add_fields(file, layout,
                 {field.name, field.encoding, offset, by_field ? field.bytes() : record},
                 field.count);
    }
    offset += field.bytes() * (by_field ? header.points : 1);
  }
  return layout;
}

/// Returns a packed colour's bits. Text gives them as an integer, or as the float with those bits.
std::uint32_t color_bits(const Lines& lines, std::string_view word, double value, char kind) {
  // Some releases of PCL declare a float but write the integer. They never print a float as ten
  // digits, so that identifies an integer.
  const bool is_integer = kind != 'f' || (word.size() == 10 && parse_count(word));
  if (!is_integer) return std::bit_cast<std::uint32_t>(static_cast<float>(value));
  if (!(value >= INT32_MIN && value <= UINT32_MAX)) lines.refuse("has the colour ", excerpt(word));
  return static_cast<std::uint32_t>(static_cast<std::int64_t>(value));
}

/// Packs the text into binary records, and reads those as it would a binary file's.
PointTable read_ascii_pcd(const InputFile& file, PcdHeader header, Lines lines,
                          const LoadPointsOptions& options) {
  const auto is_color = [](const PcdField& field) {
    return field.count == 1 && RecordField{field.name, field.encoding}.is_packed_color();
  };
  for (PcdField& field : header.fields) {
    if (!is_color(field)) field.encoding = {'f', sizeof(double)};
  }
  std::string records;
  const auto append = [&](auto value) {
    records.append(reinterpret_cast<const char*>(&value), sizeof value);
  };
  std::uint64_t rows = 0;
  for (; lines.next(); ++rows) {
    std::string_view words = lines.line();
    for (const PcdField& field : header.fields) {
      for (std::size_t i = 0; i < field.count; ++i) {
        const std::string_view word = take_word(words);
        if (word.empty()) lines.refuse("has fewer numbers than the header declares");
        const std::optional<double> value = parse_real(word);
        if (!value) lines.refuse("has ", excerpt(word), " where a number belongs");
        if (field.encoding.size == sizeof(double)) {
          append(*value);
        } else {
          append(color_bits(lines, word, *value, field.encoding.kind));
        }
      }
    }
    if (!trimmed(words).empty()) lines.refuse("has more numbers than the header declares");
  }
  if (rows != header.points) {
    file.refuse(rows < header.points ? "is truncated" : "has a wrong count", ": it declares ",
                header.points, " points where it has ", rows);
  }
  return read_records(file, pcd_layout(file, header, false), records, rows, options);
}

/// Returns the first `count` items of `size` bytes. Zeros may follow, because PCL pads to a page.
std::string_view pcd_payload(const InputFile& file, std::string_view body, std::uint64_t count,
                             std::size_t size) {
  if (count > body.size() / size) {
    file.refuse("is truncated: ", body.size(), " bytes are too few for the points it declares");
  }
  const std::string_view rest = body.substr(count * size);
  if (rest.find_first_not_of('\0') != std::string_view::npos && rest != "\n" && rest != "\r\n") {
    file.refuse("has ", rest.size(), " bytes more than its header declares: a count is wrong, or ",
                "it was copied as text");
  }
  return body.substr(0, count * size);
}

std::string lzf_decompressed(const InputFile& file, std::string_view compressed,
                             std::uint32_t size) {
  struct Api {
    Library library;
    unsigned (*decompress)(const void* from, unsigned from_size, void* to,
                           unsigned to_size) = library["lzf_decompress"];
  };
  const Api& lzf = never_destroyed([&] {
    return new Api{load_codec(file, {"liblzf.so.1", "liblzf.so"},
                              "install liblzf (liblzf1 on Debian, liblzf on conda-forge)")};
  });
  // LZF expands 3 bytes to at most 264, so a larger declared size is refused without allocating.
  constexpr std::size_t kBestRatio = 88;
  std::string bytes(size <= kBestRatio * compressed.size() ? size : 0, '\0');
  if (bytes.size() != size || (size > 0 && lzf.decompress(compressed.data(), compressed.size(),
                                                          bytes.data(), size) != size)) {
    file.refuse("has damaged compressed data; copy or save it again");
  }
  return bytes;
}

PointTable read_compressed_pcd(const InputFile& file, PcdHeader header, std::string_view body,
                               const LoadPointsOptions& options) {
  // Some writers end an empty cloud at its header.
  if (header.points == 0) return read_records(file, pcd_layout(file, header, true), "", 0, options);
  if (body.size() < 8) file.refuse("is truncated before its compressed data");
  const auto compressed = load_unaligned<std::uint32_t>(&body[0], false);
  const auto size = load_unaligned<std::uint32_t>(&body[4], false);
  const auto fits = [&] {
    return size > 0 && size % header.points == 0 && size / header.points == header.record_bytes();
  };
  // PCL leaves padding fields out of compressed data.
  if (!fits()) std::erase_if(header.fields, [](const PcdField& f) { return f.is_padding(); });
  if (!fits()) {
    file.refuse("declares ", size, " bytes of data for ", header.points, " points of ",
                header.record_bytes(), " bytes");
  }
  const std::string bytes =
      lzf_decompressed(file, pcd_payload(file, body.substr(8), compressed, 1), size);
  return read_records(file, pcd_layout(file, header, true), bytes, header.points, options);
}

}  // namespace

PointTable read_pcd_points(InputFile& file, const LoadPointsOptions& options) {
  const std::string bytes = read_text(file);
  Lines lines(file, bytes, kMaxLineBytes);
  const PcdHeader header = read_pcd_header(file, lines);
  if (header.data == "ascii") return read_ascii_pcd(file, header, lines, options);

  std::string_view body = lines.rest();
  if (!body.empty()) body.remove_prefix(body.starts_with("\r\n") ? 2 : 1);
  if (header.data == "binary_compressed") return read_compressed_pcd(file, header, body, options);
  if (header.data != "binary") {
    lines.refuse("has the DATA ", excerpt(header.data), ", not ascii, binary or binary_compressed");
  }
  return read_records(file, pcd_layout(file, header, false),
                      pcd_payload(file, body, header.points, header.record_bytes()), header.points,
                      options);
}

}  // namespace espalier::detail
