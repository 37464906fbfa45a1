#include "io/point_table.hpp"

#include <cmath>

#include "io/column_names.hpp"
#include "io/lines.hpp"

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
  table.reserve(bytes.size() / encoding.size / width);
  std::vector<double> row(width);
  for (std::size_t at = 0; at < bytes.size(); table.add(row)) {
    for (double& value : row) {
      value = encoding.read<double>(&bytes[at]);
      at += encoding.size;
    }
  }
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

Position PointTable::middle() const {
  if (positions_.empty()) return {};
  Position middle;
  std::vector<double> along(positions_.size());
  for (int axis = 0; axis < 3; ++axis) {
    std::ranges::transform(positions_, along.begin(), [&](const Position& p) { return p[axis]; });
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
    for (std::size_t row = 0; row < positions_.size(); ++row) {
      const double value = positions_[row][axis] - origin[axis];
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
