// Partitions a coordinate set into windows, for windowed attention.
#pragma once

#include "coords/voxels.hpp"

namespace espalier::detail {

struct Partition {
  /// Each window's rows, in ascending order. None is empty.
  Groups groups;
  /// Each window's item and index, as a `kernels::Voxel`; they are sorted.
  BufferPtr windows;
};

/// A voxel lies in the window floor((coordinate + shift) / size). The result is cached on the set.
Partition partition(std::string_view op, const Voxels& voxels, Int3 size, Int3 shift);

/// For each window of `own`, which partitions `voxels`, gives the window of `other` with the same
/// item and index, or -1. The same map from `other` to `own` follows. Returns null if the two are
/// the same partition, or if either is empty.
BufferPtr pair_windows(const Voxels& voxels, const Partition& own, const Partition& other);

}  // namespace espalier::detail
