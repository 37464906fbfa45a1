// Positions along space-filling curves. Sorting points by these codes keeps neighbours close. The
// codes equal Pointcept's.
//
// `cells` holds integers [N, 3], each from 0 to 2^`depth` − 1, such as a sparse tensor's
// `spatial_coords()`. A cell outside that range is an error. `depth` is at most 21. `axes` gives
// the order in which the curve takes the columns, such as `{1, 0, 2}`. Shifting a code right by 3
// bits gives the code of the cell's parent, at one depth less.
#pragma once

#include "espalier/expr/rule.hpp"

namespace espalier {

ESPALIER_DETAIL_OP(z_order_code, like(cells), rowwise,
                   "Returns the position of each of the integer `cells`, [N, 3], on the Z-order "
                   "(Morton) curve, as int64 [N]. The last of `axes` varies fastest.",
                   tensor(cells), option(int, depth, 16), option(Int3, axes, Int3(0, 1, 2)))

ESPALIER_DETAIL_OP(hilbert_code, like(cells), rowwise,
                   "Returns the position of each of the integer `cells`, [N, 3], on the Hilbert "
                   "curve in Skilling's orientation, as int64 [N].",
                   tensor(cells), option(int, depth, 16), option(Int3, axes, Int3(0, 1, 2)))

}  // namespace espalier
