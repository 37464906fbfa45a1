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

struct PointCloud {
  /// float32 [N, columns]: x, y and z, then the file's other columns in their order.
  Tensor points = {};
  /// "x", "y", "z", then the file's names. Where it has none, column 3 is "column_3", and so on.
  std::vector<std::string> columns = {};
  /// How many points were left out because their position is missing or not finite.
  std::int64_t dropped = 0;
  /// A point's position in the file is this plus its x, y and z.
  std::array<double, 3> origin{};
  /// What else was left out, rounded noticeably or assumed: a sentence for each.
  std::vector<std::string> warnings = {};
};

struct LoadPointsOptions {
  Device device = {};
  /// The numbers to a point in a .bin file, which does not say; inferred if not given. Other
  /// formats do say, and ignore it.
  std::optional<int> columns = {};
  /// Subtracted from every position before it is rounded to float32.
  detail::Omissible<std::array<double, 3>, double, double, double> origin = {};
  /// Without an `origin`, chooses one near the middle of the points.
  bool recenter = false;

  // Each of the rest settles a doubt for which a file is otherwise refused.

  /// The names of the three columns that are x, y and z. A column without a name is "column_I",
  /// counting from 0.
  std::vector<std::string> position = {};
  /// The array to read from a .npz file.
  std::optional<std::string> array = {};
  /// Whether a matrix has a point in each column, as [3, N] does, instead of in each row.
  std::optional<bool> transposed = {};
  /// Whether a text file has a line that names its columns.
  std::optional<bool> header = {};
  /// '.' or ',' in a text file. The other one may then separate thousands.
  std::optional<char> decimal_mark = {};
};

/// Reads .bin, .ply, .pcd, .las, .laz, .npy, .npz, .xyz, .csv, .tsv, .txt, .pts or .asc, by the
/// suffix in any case.
/// Positions so far from zero that float32 would damage them need `origin` or `recenter`.
PointCloud load_points(const std::string& path, const LoadPointsOptions& options = {});

}  // namespace espalier
