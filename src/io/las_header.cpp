// The offsets are those of the ASPRS LAS specification.
#include "io/las_header.hpp"

#include <cmath>

#include "io/lines.hpp"

namespace espalier::detail {
namespace {

constexpr LasFormat kLasFormats[]{
    {20, 0, 0, 0, false},   {28, 20, 0, 0, false},  {26, 0, 20, 0, false}, {34, 20, 28, 0, false},
    {57, 20, 0, 0, false},  {63, 20, 28, 0, false}, {30, 22, 0, 0, true},  {36, 22, 30, 0, true},
    {38, 22, 30, 36, true}, {59, 22, 0, 0, true},   {67, 22, 30, 36, true}};

/// A bounds-checked view of a part of the file.
struct LasBytes {
  const InputFile& file;
  std::string_view bytes;

  LasBytes part(std::uint64_t at, std::uint64_t size) const {
    if (at > bytes.size() || size > bytes.size() - at) {
      file.refuse("is truncated, or has a damaged LAS header; copy or save it again");
    }
    return {file, bytes.substr(at, size)};
  }

  template <class T>
  T get(std::uint64_t at) const {
    return load_unaligned<T>(part(at, sizeof(T)).bytes.data(), /*big_endian=*/false);
  }

  std::string_view text(std::uint64_t at, std::uint64_t size) const {
    const std::string_view padded = part(at, size).bytes;
    return trimmed(padded.substr(0, padded.find('\0')));
  }
};

void read_attributes(const LasBytes& record, LasHeader& header) {
  constexpr std::size_t kDescriptorBytes = 192;
  constexpr Encoding kTypes[]{{'u', 1}, {'i', 1}, {'u', 2}, {'i', 2}, {'u', 4},
                              {'i', 4}, {'u', 8}, {'i', 8}, {'f', 4}, {'f', 8}};
  constexpr int kHasScale = 8, kHasOffset = 16;
  header.attributes.clear();
  std::size_t at = 0;
  for (std::size_t start = 0; start < record.bytes.size(); start += kDescriptorBytes) {
    const LasBytes descriptor = record.part(start, kDescriptorBytes);
    const int type = descriptor.get<std::uint8_t>(2), flags = descriptor.get<std::uint8_t>(3);
    const std::string_view name = descriptor.text(4, 32);
    if (type > 30) record.file.refuse("has extra bytes ", excerpt(name), " of unknown type ", type);
    // Type 0 is untyped bytes, whose number is in `flags`. Types 11 to 30 are pairs and triples.
    const int count = (type + 9) / 10;
    if (type == 0) at += flags;
    for (int i = 0; i < count; ++i) {
      LasAttribute attribute{count > 1 ? str(name, '_', i) : str(name), kTypes[(type - 1) % 10],
                             at};
      if (flags & kHasScale) attribute.scale = descriptor.get<double>(112 + 8 * i);
      if (flags & kHasOffset) attribute.offset = descriptor.get<double>(136 + 8 * i);
      at += attribute.encoding.size;
      // A tool that removes the extra bytes may leave their description.
      if (header.format.bytes + at <= header.record_bytes) header.attributes.push_back(attribute);
    }
    check_width(record.file, header.attributes.size());
  }
}

bool has_geographic_key(const LasBytes& directory) {
  constexpr int kModelTypeKey = 1024, kGeographicModel = 2;
  for (std::size_t at = 8; at + 8 <= directory.bytes.size(); at += 8) {
    if (directory.get<std::uint16_t>(at) != kModelTypeKey) continue;
    return directory.get<std::uint16_t>(at + 6) == kGeographicModel;
  }
  return false;
}

/// A projected system also names the geographic one that it is based on, so test for both.
bool is_geographic_wkt(std::string_view wkt) {
  const auto has = [&](const char* word) { return wkt.find(word) != std::string_view::npos; };
  return (has("GEOGCS[") || has("GEOGCRS[")) && !has("PROJCS[") && !has("PROJCRS[");
}

/// Reads variable-length records. Their `Length` field has 16 bits before the points, and 64 after.
template <class Length>
void read_variable_records(const LasBytes& all, std::uint64_t at, std::uint32_t count,
                           LasHeader& header) {
  constexpr std::size_t kHeadBytes = 52 + sizeof(Length);
  for (; count > 0; --count) {
    const LasBytes head = all.part(at, kHeadBytes);
    const LasBytes body = all.part(at + kHeadBytes, head.get<Length>(20));
    const std::string_view user = head.text(2, 16);
    const int id = head.get<std::uint16_t>(18);
    if (user == "LASF_Spec" && id == 4) read_attributes(body, header);
    if (user == "LASF_Projection" && id == 34735) header.geographic |= has_geographic_key(body);
    if (user == "LASF_Projection" && id == 2112) header.geographic |= is_geographic_wkt(body.bytes);
    at += kHeadBytes + body.bytes.size();
  }
}

/// LASzip trusts the count in a LAZ file's chunk table, and crashes if that is absurd.
void check_chunk_count(const LasBytes& all, std::uint64_t points_start) {
  const std::uint64_t size = all.bytes.size();
  auto table = all.get<std::uint64_t>(points_start);
  // A writer that cannot seek puts the table's offset last.
  if (table == UINT64_MAX) table = all.get<std::uint64_t>(size - sizeof table);
  // The oldest files have no table. A table starts with its version, which is 0.
  if (table <= points_start || table > size - 8 || all.get<std::uint32_t>(table) != 0) return;
  if (const auto count = all.get<std::uint32_t>(table + 4); count > size) {
    all.file.refuse("is damaged: it declares ", count, " chunks in ", size, " bytes");
  }
}

}  // namespace

LasHeader read_las_header(const InputFile& file, std::string_view bytes) {
  if (!bytes.starts_with("LASF")) file.refuse("is not a LAS file: it starts with ", excerpt(bytes));
  const LasBytes all{file, bytes};
  const int major = all.get<std::uint8_t>(24), minor = all.get<std::uint8_t>(25);
  if (major != 1 || minor > 4) {
    file.refuse("is of LAS version ", major, '.', minor, "; save it as one from 1.0 to 1.4");
  }
  const LasBytes head = all.part(0, all.get<std::uint16_t>(94));
  // A LAZ file sets the highest bits of the format's number.
  const unsigned marked_format = head.get<std::uint8_t>(104), format = marked_format & 0x3f;
  if (format >= std::size(kLasFormats)) {
    file.refuse("has the point format ", format, "; save it in one from 0 to 10");
  }
  LasHeader header{.format = kLasFormats[format],
                   .compressed = marked_format != format,
                   .record_bytes = head.get<std::uint16_t>(105),
                   .points_start = head.get<std::uint32_t>(96),
                   .points = head.get<std::uint32_t>(107),
                   .points_end = bytes.size()};
  if (header.record_bytes < header.format.bytes) {
    file.refuse("has records of ", header.record_bytes, " bytes, too few for point format ",
                format);
  }
  for (int axis = 0; axis < 3; ++axis) {
    header.scale[axis] = head.get<double>(131 + 8 * axis);
    header.offset[axis] = head.get<double>(155 + 8 * axis);
    if (!std::isnormal(header.scale[axis]) || !std::isfinite(header.offset[axis])) {
      file.refuse("has a damaged LAS header: the scale or the offset of ", kAxisNames[axis],
                  " is unusable");
    }
  }

  read_variable_records<std::uint16_t>(all.part(0, header.points_start), head.bytes.size(),
                                       head.get<std::uint32_t>(100), header);
  if (header.compressed && header.points_start < bytes.size()) {
    check_chunk_count(all, header.points_start);
  }
  const auto end_points_at = [&](std::uint64_t start) {
    if (start >= header.points_start) header.points_end = std::min(header.points_end, start);
  };
  if (minor >= 3 && head.bytes.size() >= 235) end_points_at(head.get<std::uint64_t>(227));
  if (minor >= 4) {
    const auto start = head.get<std::uint64_t>(235), points = head.get<std::uint64_t>(247);
    const auto count = head.get<std::uint32_t>(243);
    read_variable_records<std::uint64_t>(all, start, count, header);
    if (count > 0) end_points_at(start);
    if (points != 0) header.points = points;
  }

  std::size_t unnamed = header.record_bytes - header.format.bytes;
  for (const LasAttribute& attribute : header.attributes) unnamed -= attribute.encoding.size;
  if (unnamed > 0) {
    header.warnings.push_back(
        str(unnamed, " extra bytes of each point have no type, and were left out"));
  }
  return header;
}

}  // namespace espalier::detail
