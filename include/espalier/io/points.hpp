// Reading point clouds.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "espalier/core/omissible.hpp"
#include "espalier/tensor/tensor.hpp"

namespace espalier {

/// The points of a file, with what is needed to interpret them.
struct PointCloud {
  /// float32 [N, columns]: x, y and z, then the file's other columns in their order.
  Tensor points = {};
  /// The column names: "x", "y", "z", then those in the file. If column 3 has no name there, it is
  /// called "column_3", and so on.
  std::vector<std::string> columns = {};
  /// How many points were left out because their position is missing or not finite.
  std::int64_t dropped = 0;
  /// The offset that was subtracted from the positions. Add it to get those in the file.
  std::array<double, 3> origin{};
  /// One sentence for each other thing that was left out, rounded noticeably or assumed.
  std::vector<std::string> warnings = {};
};

/// The options of `load_points`. Those from `position` on each resolve an ambiguity for which a
/// file would otherwise be refused.
struct LoadPointsOptions {
  /// The device on which the points are returned.
  Device device = {};
  /// The number of values per point in a .bin file, which does not record it. It is inferred if not
  /// given. Other formats ignore this option.
  std::optional<int> columns = {};
  /// Subtracted from every position before it is rounded to float32.
  detail::Omissible<std::array<double, 3>, double, double, double> origin = {};
  /// If true and there is no `origin`, one is chosen near the middle of the points.
  bool recenter = false;

  /// The names of the three columns that are x, y and z. A column without a name is "column_I",
  /// counting from 0.
  std::vector<std::string> position = {};
  /// The array to read from a .npz file.
  std::optional<std::string> array = {};
  /// Whether a matrix has a point in each column, as [3, N] does, instead of in each row.
  std::optional<bool> transposed = {};
  /// Whether a text file has a line that names its columns.
  std::optional<bool> header = {};
  /// The decimal mark of a text file, '.' or ','. The other one may then separate thousands.
  std::optional<char> decimal_mark = {};
};

/// Reads a .bin, .ply, .pcd, .las, .laz, .npy, .npz, .xyz, .csv, .tsv, .txt, .pts or .asc file. The
/// suffix, in upper or lower case, chooses the format. Positions so far from zero that float32
/// would lose their precision are refused unless `origin` or `recenter` is given.
PointCloud load_points(const std::string& path, const LoadPointsOptions& options = {});

}  // namespace espalier
