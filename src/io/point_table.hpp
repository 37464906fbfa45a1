// The table that the reader of every point format fills, and helpers for its columns.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "espalier/io/points.hpp"
#include "io/binary.hpp"
#include "io/float_list.hpp"

namespace espalier::detail {

struct RecordField;

using Position = std::array<double, 3>;
/// Which columns are x, y and z.
using PositionColumns = std::array<std::size_t, 3>;

inline constexpr std::array<const char*, 3> kAxisNames{"x", "y", "z"};
inline constexpr std::size_t kMaxColumns = 4096;

/// Refuses more than `kMaxColumns`.
void check_width(const InputFile& file, std::size_t width);

/// Refuses an origin that is not finite.
void check_origin(const char* op, const Position& origin);

/// Whether a matrix has so few rows, and so many columns, that its points may be its columns.
constexpr bool may_be_transposed(std::uint64_t rows, std::uint64_t columns) {
  // Seven rows hold a position, a colour and an intensity.
  return rows >= 3 && columns > (rows <= 7 ? 2 : 16) * rows;
}

/// The name of a column that has none.
std::string default_column_name(std::size_t index);

/// Points as they are read, in the column order and precision of a `PointCloud`. Positions are also
/// kept in double precision, so that `place` can subtract the origin before rounding them.
class PointTable {
 public:
  /// `names` has an entry, which may be empty, for each column of the rows that `add` will get.
  PointTable(const InputFile& file, const std::vector<std::string>& names,
             PositionColumns position = {0, 1, 2});

  /// Builds a table from rows of `width` numbers, all of one encoding.
  static PointTable from_matrix(const InputFile& file, std::string_view bytes, Encoding encoding,
                                std::size_t width, const LoadPointsOptions& options);

  void reserve(std::size_t rows);
  /// Appends a point, or counts it in `dropped` if its position is not finite.
  void add(std::span<const double> row);

  /// Fills an empty table from binary records, with a field for each entry of the constructor's
  /// `names`.
  void fill(std::span<const RecordField> fields, std::string_view bytes, std::size_t rows);

  /// Returns the rounded median along each axis, which a few outliers do not move.
  Position middle() const;
  /// Throws if the positions would lose precision in float32 unless an origin is subtracted.
  void check_precision(const InputFile& file) const;
  /// Subtracts `origin` from the positions in `values`, and adds warnings about rounding.
  void place(const InputFile& file, const Position& origin);

  std::vector<std::string> columns, warnings;
  FloatList values;
  std::int64_t dropped = 0;

 private:
  std::size_t rows() const { return values.size() / columns.size(); }
  double position(std::size_t row, int axis) const {
    return positions_.empty() ? values[row * columns.size() + axis] : positions_[row][axis];
  }

  std::vector<std::size_t> sources_;  ///< For each column, its index in a row given to `add`.
  std::vector<double> errors_;        ///< For each column, the most that rounding changed it.
  /// It is empty if float32 holds every position exactly.
  std::vector<Position> positions_;
};

PointTable read_npy_points(InputFile& file, const LoadPointsOptions& options);
PointTable read_npz_points(InputFile& file, const LoadPointsOptions& options);
PointTable read_pcd_points(InputFile& file, const LoadPointsOptions& options);
PointTable read_ply_points(InputFile& file, const LoadPointsOptions& options);
PointTable read_text_points(InputFile& file, const LoadPointsOptions& options);
/// LiDAR records of float32.
PointTable read_bin_points(InputFile& file, const LoadPointsOptions& options);
/// LAS and LAZ.
PointTable read_las_points(InputFile& file, const LoadPointsOptions& options);

}  // namespace espalier::detail
