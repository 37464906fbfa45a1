// Sparse tensors as lists of voxels, and the ops that choose or merge rows.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "oracle/axes.hpp"
#include "oracle/layers.hpp"

namespace oracle {

struct Sparse {
  Voxels voxels;
  Array feats = 0;
  std::int64_t items = 0;
  std::optional<Triple> grid = {};

  std::int64_t rows() const { return std::ssize(voxels); }
  Sizes lengths() const;
  /// The grid, or else the largest coordinates plus one.
  Triple extent() const;
  /// The same voxels with other features.
  Sparse with(const Array& other) const { return {voxels, other, items, grid}; }
  Sparse take(const Indices& rows) const;
};

/// [rows, 4].
Array coordinates(const Voxels& voxels);
/// The row of each of `wanted` among `voxels`, or -1.
Indices find(const Voxels& voxels, const Voxels& wanted);

/// Numbers the chosen items from 0.
Sparse pick_items(const Sparse& x, const Indices& chosen);
Sparse append_items(const Sparse& first, const Sparse& second);

/// The voxels of `x` may repeat, and be in any order.
Sparse coalesce(const Sparse& x, Reduction op);
Sparse reindex(const Sparse& x, const Sparse& target);
Sparse sort_morton(const Sparse& x);

/// [items, X, Y, Z, channels…].
Array to_dense(const Sparse& x);
/// [items, length, channels…].
Array to_padded(const Array& x, const Sizes& lengths, std::int64_t length);

/// `points` is [P, 4]. Absent voxels count as zero.
Array trilinear(const Sparse& x, const Array& points);
Array nearest(const Sparse& x, const Array& points);

}  // namespace oracle
