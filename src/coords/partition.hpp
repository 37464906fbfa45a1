// A set's voxels, divided among windows.
#pragma once

#include "coords/voxels.hpp"

namespace espalier::detail {

struct Partition {
  /// Each window's rows, in ascending order. None is empty.
  Groups groups;
  /// Each window's item and index, as a `kernels::Voxel`; they are sorted.
  BufferPtr windows;
};

/// A voxel lies in the window floor((coordinate + shift) / size). The set keeps the result.
Partition partition(std::string_view op, const Voxels& voxels, Int3 size, Int3 shift);

/// For each window of `own`, a partition of `voxels`, the one of `other` with the same item and
/// index, or -1; and then the same for each window of `other`. It is null if the two are one.
BufferPtr pair_windows(const Voxels& voxels, const Partition& own, const Partition& other);

}  // namespace espalier::detail
