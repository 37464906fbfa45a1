// Between rows and the cells of a dense tensor.
#pragma once

#include "coords/selection.hpp"

namespace espalier::detail {

/// The row in each cell of [items, extent…], or -1. No coordinate is negative.
BufferPtr rows_in_cells(const Voxels& voxels);

/// The row at each place of [items, length], or -1.
BufferPtr rows_in_padding(const Layout& layout, i64 length);

/// Every voxel of a box, in each of `items`.
CoordSetPtr whole_box(std::string_view op, Device device, i64 items, const Bounds& box);

/// The cells of [items, grid…] that `mask` chooses.
Selection masked_cells(std::string_view op, i64 items, Int3 grid, const Buffer& mask);

}  // namespace espalier::detail
