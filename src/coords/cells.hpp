// Index maps between sparse rows and the cells of a dense tensor.
#pragma once

#include "coords/selection.hpp"

namespace espalier::detail {

/// The row in each cell of a dense [items, extent…] grid, or -1. No coordinate may be negative.
BufferPtr rows_in_cells(const Voxels& voxels);

/// The row at each index of a padded [items, length] tensor, or -1 for padding.
BufferPtr rows_in_padding(const Layout& layout, i64 length);

/// A coordinate set in which each of `items` items has every voxel of `box`.
CoordSetPtr whole_box(std::string_view op, Device device, i64 items, const Bounds& box);

/// The cells of [items, grid…] where `mask` is true.
Selection masked_cells(std::string_view op, i64 items, Int3 grid, const Buffer& mask);

}  // namespace espalier::detail
