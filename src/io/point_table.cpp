#include "io/point_table.hpp"

#include <atomic>
#include <cmath>

#include "cpu/parallel.hpp"
#include "io/column_names.hpp"
#include "io/lines.hpp"
#include "io/records.hpp"

namespace espalier::detail {
namespace {

/// A millimetre, where the unit is a metre.
constexpr double kNoticeable = 1e-3;

/// Returns NaN for a value that is not finite, which `std::max(known, error)` then ignores.
double rounding_error(double value) { return std::abs(static_cast<float>(value) - value); }

}  // namespace

void check_width(const InputFile& file, std::size_t width) {
  if (width > kMaxColumns) file.refuse("has ", width, " columns; the limit is ", kMaxColumns);
}

void check_origin(const char* op, const Position& origin) {
  if (std::ranges::all_of(origin, [](double value) { return std::isfinite(value); })) return;
  fail(op, "the origin must be finite, not (", join(origin), ')');
}

std::string default_column_name(std::size_t index) {
  return index < kAxisNames.size() ? kAxisNames[index] : str("column_", index);
}

PointTable::PointTable(const InputFile& file, const std::vector<std::string>& names,
                       PositionColumns position)
    : columns(kAxisNames.begin(), kAxisNames.end()),
      sources_(position.begin(), position.end()),
      errors_(names.size()) {
  check_width(file, names.size());
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (std::ranges::count(position, i) > 0) continue;
    columns.push_back(names[i].empty() ? default_column_name(columns.size()) : names[i]);
    sources_.push_back(i);
  }
}

PointTable PointTable::from_matrix(const InputFile& file, std::string_view bytes, Encoding encoding,
                                   std::size_t width, const LoadPointsOptions& options) {
  check_width(file, width);
  PointTable table(file, std::vector<std::string>(width),
                   given_position(file, Fields(width), options.position));
  std::vector<RecordField> fields(width);
  for (std::size_t i = 0; i < width; ++i)
    fields[i] = {"", encoding, i * encoding.size, width * encoding.size};
  table.fill(fields, bytes, bytes.size() / encoding.size / width);
  return table;
}

void PointTable::reserve(std::size_t rows) {
  positions_.reserve(rows);
  values.reserve(rows * columns.size());
}

void PointTable::add(std::span<const double> row) {
  const Position position{row[sources_[0]], row[sources_[1]], row[sources_[2]]};
  // Test in float32, which also drops the largest double: some tools write that for "no data".
  if (!std::ranges::all_of(position, [](float value) { return std::isfinite(value); })) {
    ++dropped;
    return;
  }
  positions_.push_back(position);
  for (std::size_t column = 0; column < sources_.size(); ++column) {
    const double value = row[sources_[column]];
    values.push_back(static_cast<float>(value));
    errors_[column] = std::max(errors_[column], rounding_error(value));
  }
}

void PointTable::fill(std::span<const RecordField> fields, std::string_view bytes,
                      std::size_t rows) {
  const auto is_exact = [](const RecordField& field) {
    return field.encoding.size <= (field.encoding.kind == 'f' ? 4 : 2);
  };
  if (!std::ranges::all_of(fields, is_exact)) {
    reserve(rows);
    std::vector<double> row(fields.size());
    for (std::size_t i = 0; i < rows; ++i) {
      std::ranges::transform(fields, row.begin(), [&](const RecordField& field) {
        return field.encoding.read<double>(&bytes[field.offset + i * field.stride]);
      });
      add(row);
    }
    return;
  }

  // Nothing is rounded, so each thread converts some rows a column at a time.
  const std::size_t width = columns.size(), chunk = std::max<std::size_t>(16384 / width, 1);
  values.resize(rows * width);
  const auto is_placed = [&](std::size_t row) {
    const float* point = &values[row * width];
    return std::isfinite(point[0]) && std::isfinite(point[1]) && std::isfinite(point[2]);
  };
  std::atomic<bool> drops = false;
  cpu::parallel_for(ceil_div(i64(rows), i64(chunk)), [&](i64 part) {
    const std::size_t first = part * chunk, last = std::min(first + chunk, rows);
    for (std::size_t column = 0; column < width; ++column) {
      const RecordField& field = fields[sources_[column]];
      field.encoding.read_strided(bytes.data() + field.offset + first * field.stride, field.stride,
                                  last - first, &values[first * width + column], width);
    }
    for (std::size_t row = first; row < last; ++row) {
      if (!is_placed(row)) drops = true;
    }
  });
  if (!drops) return;
  for (std::size_t row = 0; row < rows; ++row) {
    if (!is_placed(row)) {
      ++dropped;
    } else if (dropped > 0) {
      std::copy_n(&values[row * width], width, &values[(row - dropped) * width]);
    }
  }
  values.resize((rows - dropped) * width);
}

Position PointTable::middle() const {
  if (values.empty()) return {};
  Position middle;
  std::vector<double> along(rows());
  for (int axis = 0; axis < 3; ++axis) {
    for (std::size_t row = 0; row < along.size(); ++row) along[row] = position(row, axis);
    const auto median = along.begin() + std::ssize(along) / 2;
    std::nth_element(along.begin(), median, along.end());
    middle[axis] = std::round(*median);
  }
  return middle;
}

void PointTable::check_precision(const InputFile& file) const {
  // A thousandth is far too coarse for degrees of longitude, so the tolerance for x and y also
  // scales with the cloud's width.
  double width = 0;
  for (const Position& p : positions_) {
    for (const int axis : {0, 1}) width = std::max(width, std::abs(p[axis] - positions_[0][axis]));
  }
  const double level_tolerance = width > 0 ? std::min(kNoticeable, 1e-4 * width) : kNoticeable;

  for (int axis = 0; axis < 3; ++axis) {
    if (errors_[axis] <= (axis < 2 ? level_tolerance : kNoticeable)) continue;
    // A cloud that is merely large would be rounded as much around any origin.
    const double centre = middle()[axis];
    double as_given = 0, recentered = 0;
    for (const Position& p : positions_) {
      as_given += rounding_error(p[axis]);
      recentered += rounding_error(p[axis] - centre);
    }
    if (as_given > 8 * recentered) {
      file.refuse("has ", kAxisNames[axis], " near ", centre,
                  ", which float32 would move by up to ", errors_[axis],
                  "; give the option .recenter = true, or an .origin to subtract");
    }
  }
}

void PointTable::place(const InputFile& file, const Position& origin) {
  for (int axis = 0; axis < 3; ++axis) {
    if (origin[axis] == 0) continue;
    errors_[axis] = 0;
    for (std::size_t row = 0; row < rows(); ++row) {
      const double value = position(row, axis) - origin[axis];
      values[row * columns.size() + axis] = static_cast<float>(value);
      errors_[axis] = std::max(errors_[axis], rounding_error(value));
    }
    if (std::isinf(errors_[axis])) {
      file.refuse("has a point whose ", kAxisNames[axis],
                  " is too far from the origin's for float32");
    }
  }
  for (std::size_t column = 0; column < columns.size(); ++column) {
    if (errors_[column] <= kNoticeable) continue;
    warnings.push_back(
        str("float32 changed column ", excerpt(columns[column]), " by up to ", errors_[column]));
  }
}

}  // namespace espalier::detail
