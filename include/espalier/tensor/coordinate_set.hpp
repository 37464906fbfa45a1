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

/// An immutable set of voxels. It owns all that is derived from it and builds each on first use;
/// copies share that, as do all the tensors on the set.
class CoordinateSet {
 public:
  /// Coordinates lie in [-kLimit, kLimit].
  static constexpr int kLimit = detail::kMaxCoordinate;
  static constexpr std::int64_t kMaxItems = detail::kMaxItems;

  /// From int32 [N, 4] as (item, x, y, z). Items are contiguous and ascending; no voxel repeats.
  /// int64 serves too, at the cost of a copy through the host.
  explicit CoordinateSet(const Tensor& coords, const Declared& declared = {});
  explicit CoordinateSet(std::shared_ptr<const detail::CoordSet> coord_set)
      : coord_set_(std::move(coord_set)) {}
  // Copying only, so that no set is ever left empty by a move.
  CoordinateSet(const CoordinateSet&) = default;
  CoordinateSet& operator=(const CoordinateSet&) = default;

  Tensor coords() const;
  std::int64_t rows() const;
  std::int64_t items() const;
  Device device() const;
  std::optional<Int3> grid() const;
  /// The grid, or else the largest coordinate plus one along each axis.
  Int3 spatial_shape() const;

  /// A voxel's size along each axis, in those of the set that was given by its coordinates.
  std::array<double, 3> scale() const;

  /// Keeps a dense tensor with the set, in place of any under that key. Users' keys are apart from
  /// the library's maps, and each device's copy of a set has its own.
  void register_spatial_cache(const std::string& key, const Tensor& value) const;
  std::optional<Tensor> get_spatial_cache(const std::string& key) const;
  /// Removes all of the user's entries, or one. Maps last as long as the set.
  void clear_spatial_cache() const;
  void clear_spatial_cache(const std::string& key) const;
  /// What has been built or registered so far. A set that is derived from this one is one entry,
  /// which counts all that it holds in turn.
  std::vector<CacheEntry> spatial_cache() const;
  std::size_t spatial_cache_bytes() const;

  /// The map that `subm_conv` uses for this kernel.
  NeighborMap neighbor_map(Int3 kernel = 3, Int3 dilation = 1) const;
  /// Those of `conv`, `conv_transpose` and `inverse_conv` on this set.
  StridedMap conv_map(Int3 kernel, Int3 stride, Int3 padding = 0, Int3 dilation = 1) const;
  StridedMap conv_transpose_map(Int3 kernel, Int3 stride, Int3 padding = 0, Int3 dilation = 1,
                                Int3 output_padding = 0) const;
  StridedMap inverse_conv_map() const;
  /// Those of `max_pool` and `avg_pool`, and of `downsample`.
  PoolingMap pool_map(Int3 kernel, Int3 stride, Int3 padding = 0, Int3 dilation = 1) const;
  PoolingMap downsample_map(Int3 factor) const;

  CoordinateSet to(Device device) const;

  /// Whether both list the same voxels in the same order, in as many items.
  friend bool operator==(const CoordinateSet& a, const CoordinateSet& b);

 private:
  friend const detail::CoordSet& detail::coord_set_of(const CoordinateSet& set);

  std::shared_ptr<const detail::CoordSet> coord_set_;
};

}  // namespace espalier
