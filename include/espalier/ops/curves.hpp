// Places along space-filling curves, by which points are put in an order that keeps neighbours
// close.
//
// `cells` is integers [rows, 3], each from 0 to 2^`depth` − 1, such as a sparse tensor's
// `spatial_coords()`. `depth` is at most 21. `axes` lists the columns in the order in which the
// curve takes them. The result is int64 [rows]. Shifting a code right by 3 gives the code of the
// cell's parent, at one depth less.
#pragma once

#include "espalier/expr/rule.hpp"

namespace espalier {

ESPALIER_DETAIL_OP(
    z_order_code, like(cells), rowwise,
    "Each cell's place on the Z-order (Morton) curve. The last of `axes` turns fastest.",
    tensor(cells), option(int, depth, 16), option(Int3, axes, Int3(0, 1, 2)))

ESPALIER_DETAIL_OP(hilbert_code, like(cells), rowwise,
                   "Each cell's place on the Hilbert curve, in Skilling's orientation.",
                   tensor(cells), option(int, depth, 16), option(Int3, axes, Int3(0, 1, 2)))

}  // namespace espalier
