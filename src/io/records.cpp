#include "io/records.hpp"

#include "io/column_names.hpp"
#include "io/lines.hpp"

namespace espalier::detail {
namespace {

std::vector<RecordField> with_colors_unpacked(std::span<const RecordField> fields) {
  constexpr std::pair<const char*, std::size_t> kChannels[]{
      {"red", 2}, {"green", 1}, {"blue", 0}, {"alpha", 3}};
  std::vector<RecordField> unpacked;
  for (const RecordField& field : fields) {
    if (!field.is_packed_color()) {
      unpacked.push_back(field);
      continue;
    }
    // "rgb" has three channels, and "rgba" four.
    for (const auto& [name, byte] : std::span(kChannels, field.name.size())) {
      const std::size_t at = field.encoding.big_endian ? 3 - byte : byte;
      unpacked.push_back({name, {'u', 1}, field.offset + at, field.stride});
    }
  }
  return unpacked;
}

PositionColumns record_position(const InputFile& file, const Fields& names,
                                const LoadPointsOptions& options) {
  if (!options.position.empty()) return given_position(file, names, options.position);
  const std::optional<PositionColumns> position = find_position(names);
  if (!position) {
    file.refuse("does not name each of x, y and z once among its fields ", excerpt(join(names)),
                "; ", kGivePosition);
  }
  check_units(file, names, *position);
  return *position;
}

}  // namespace

bool RecordField::is_packed_color() const {
  const std::string lower = lower_case(name);
  return encoding.size == 4 && (lower == "rgb" || lower == "rgba");
}

void add_fields(const InputFile& file, std::vector<RecordField>& fields, const RecordField& first,
                std::uint64_t count) {
  check_width(file, fields.size() + count);
  for (std::uint64_t i = 0; i < count; ++i) {
    RecordField& field = fields.emplace_back(first);
    if (count > 1) field.name = str(abridged(first.name), '_', i);
    field.offset += i * first.encoding.size;
  }
}

PointTable read_records(const InputFile& file, std::span<const RecordField> fields,
                        std::string_view bytes, std::size_t rows,
                        const LoadPointsOptions& options) {
  const std::vector<RecordField> columns = with_colors_unpacked(fields);
  std::vector<std::string> names(columns.size());
  std::ranges::transform(columns, names.begin(), &RecordField::name);
  PointTable table(file, names, record_position(file, {names.begin(), names.end()}, options));

  table.fill(columns, bytes, rows);
  return table;
}

}  // namespace espalier::detail
