// Ops that rearrange elements. They copy nothing, and become index arithmetic in the kernel that
// reads them.
//
// For a sparse or variable-length tensor, axis 0 is the items and must stay first. Axis 1 is the
// first axis of a row, and -1 is its last.
#pragma once

#include "espalier/expr/rule.hpp"

namespace espalier {

// `reshape` and `permute` are in expr/members.hpp.

ESPALIER_DETAIL_OP(unsqueeze, like(x), rowwise,
                   "Inserts an axis of size 1, which becomes axis `dim`.", tensor(x),
                   option(int, dim))

ESPALIER_DETAIL_OP(squeeze, like(x), rowwise, "Removes axis `dim`. Throws unless its size is 1.",
                   tensor(x), option(int, dim))

ESPALIER_DETAIL_OP(transpose, like(x), rowwise,
                   "Exchanges the axes `dim0` and `dim1`, by default the last two.", tensor(x),
                   option(int, dim0, -2), option(int, dim1, -1))

ESPALIER_DETAIL_OP(flip, like(x), rowwise,
                   "Reverses the order of the entries along each axis in `dims`. To reverse "
                   "items, use a slice with the step -1. Throws if `dims` repeats an axis.",
                   tensor(x), option(const Dims&, dims))

ESPALIER_DETAIL_OP(repeat_interleave, like(x), rowwise,
                   "Repeats each entry of axis `dim` `repeats` times, so that a, b becomes a, a, "
                   "b, b for 2. Throws if `repeats` is negative.",
                   tensor(x), option(std::int64_t, repeats), option(int, dim))

}  // namespace espalier
