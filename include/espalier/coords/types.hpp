// Plain values that describe a set of voxels.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "espalier/core/omissible.hpp"
#include "espalier/core/shape.hpp"

namespace espalier {
namespace detail {

// Users know these as `CoordinateSet::kLimit` and `CoordinateSet::kMaxItems`.
inline constexpr int kMaxCoordinate = 1 << 19;
inline constexpr std::int64_t kMaxItems = 1 << 24;

}  // namespace detail

/// The rows of one item, from `start` up to but not including `stop`. `size` is their number.
struct RowRange {
  std::int64_t start = 0, stop = 0;

  constexpr std::int64_t size() const { return stop - start; }
  friend constexpr bool operator==(RowRange, RowRange) = default;
};

/// Optional facts about a set of coordinates. Each one that is given is checked against the
/// coordinates, and a mismatch throws.
struct Declared {
  /// The grid's size. Coordinates must then lie in [0, grid); without it they may be negative.
  detail::Omissible<Int3, int, int, int> grid = {};
  /// The number of items in the batch, which is needed if the last ones are empty.
  std::optional<std::int64_t> items = {};
  /// Each item's rows, which also gives the number of items.
  std::optional<std::vector<RowRange>> layout = {};
};

/// Describes one thing that is cached on a coordinate set.
struct CacheEntry {
  /// The key that the user registered, or a description such as "neighbors (3, 3, 3)".
  std::string name;
  /// The memory that it takes.
  std::size_t bytes = 0;
  /// True for a tensor from `register_spatial_cache`, and false for the library's own entries.
  bool is_registered = false;
};

}  // namespace espalier
