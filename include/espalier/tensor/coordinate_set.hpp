// The voxels of a sparse tensor, apart from their features.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "espalier/coords/types.hpp"
#include "espalier/expr/kinds.hpp"
#include "espalier/expr/term.hpp"

namespace espalier {

struct NeighborMap;
struct PoolingMap;
struct StridedMap;
class CoordinateSet;

namespace detail {
const CoordSet& coord_set_of(const CoordinateSet& set);
}

/// An immutable set of voxels. It owns its index maps, such as those of convolutions, and the sets
/// that are derived from it, and builds each on first use. Copies of the set, and all tensors on
/// it, share that cache. Ops that keep the rows keep the set.
///
/// Index maps for slicing, masking, unions and windows are cached too. Of those the set keeps the
/// 32 most recent, and rebuilds an older one when it is needed.
class CoordinateSet {
 public:
  /// Coordinates lie in [-kLimit, kLimit].
  static constexpr int kLimit = detail::kMaxCoordinate;
  /// The largest number of items in a batch.
  static constexpr std::int64_t kMaxItems = detail::kMaxItems;

  /// `coords` is int32 [N, 4], with rows of (item, x, y, z). int64 works too, but is narrowed
  /// through the host. Throws unless each item's rows are contiguous, the items ascend and no voxel
  /// repeats. `coalesce` accepts coordinates that break these rules.
  explicit CoordinateSet(const Tensor& coords, const Declared& declared = {});
  explicit CoordinateSet(std::shared_ptr<const detail::CoordSet> coord_set)
      : coord_set_(std::move(coord_set)) {}
  // There are no move operations, so that `coord_set_` is never null.
  CoordinateSet(const CoordinateSet&) = default;
  CoordinateSet& operator=(const CoordinateSet&) = default;

  /// Returns the coordinates: int32 [N, 4] as (item, x, y, z).
  Tensor coords() const;
  /// `rows` returns the number of voxels, and `items` the batch size.
  std::int64_t rows() const;
  std::int64_t items() const;
  /// Returns the device that holds the coordinates.
  Device device() const;
  /// Returns the declared grid, if there is one.
  std::optional<Int3> grid() const;
  /// Returns the declared grid, or without one, the largest coordinate plus one along each axis.
  Int3 spatial_shape() const;

  /// Returns a voxel's size along each axis, measured in voxels of the original set that this one
  /// was derived from.
  std::array<double, 3> scale() const;

  /// `register_spatial_cache` stores a dense tensor, detached, on the set under `key`, replacing
  /// any earlier one. `get_spatial_cache` returns it, or nothing. These keys cannot clash with the
  /// library's maps. Each device's copy of a set has its own entries.
  void register_spatial_cache(const std::string& key, const Tensor& value) const;
  std::optional<Tensor> get_spatial_cache(const std::string& key) const;
  /// Removes all registered tensors, or the one under `key`. The library's maps are not removed.
  void clear_spatial_cache() const;
  void clear_spatial_cache(const std::string& key) const;
  /// Lists what has been built or registered on this set so far. A derived set is one entry, whose
  /// size includes everything that is cached on it. `spatial_cache_bytes` returns the total size.
  std::vector<CacheEntry> spatial_cache() const;
  std::size_t spatial_cache_bytes() const;

  /// Returns the map that `subm_conv` uses for this kernel.
  NeighborMap neighbor_map(Int3 kernel = 3, Int3 dilation = 1) const;
  /// `conv_map`, `conv_transpose_map` and `inverse_conv_map` return the maps that `conv`,
  /// `conv_transpose` and `inverse_conv` use on this set. The last throws unless a convolution or a
  /// pooling made the set.
  StridedMap conv_map(Int3 kernel, Int3 stride, Int3 padding = 0, Int3 dilation = 1) const;
  StridedMap conv_transpose_map(Int3 kernel, Int3 stride, Int3 padding = 0, Int3 dilation = 1,
                                Int3 output_padding = 0) const;
  StridedMap inverse_conv_map() const;
  /// `pool_map` returns the map that `max_pool` and `avg_pool` use, and `downsample_map` the one
  /// that `downsample` uses.
  PoolingMap pool_map(Int3 kernel, Int3 stride, Int3 padding = 0, Int3 dilation = 1) const;
  PoolingMap downsample_map(Int3 factor) const;

  /// Returns the same voxels on another device.
  CoordinateSet to(Device device) const;

  /// Whether both sets have the same voxels in the same order, and the same number of items.
  friend bool operator==(const CoordinateSet& a, const CoordinateSet& b);

 private:
  friend const detail::CoordSet& detail::coord_set_of(const CoordinateSet& set);

  std::shared_ptr<const detail::CoordSet> coord_set_;
};

}  // namespace espalier
