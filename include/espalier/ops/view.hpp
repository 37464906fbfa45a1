// Other arrangements of the same elements: index arithmetic in the kernel that reads them.
//
// Of a sparse or variable-length operand, axis 0 is the items, 1 a row's first axis and -1 its
// last.
#pragma once

#include "espalier/expr/rule.hpp"

namespace espalier {

// `reshape` and `permute` are in expr/members.hpp.

ESPALIER_DETAIL_OP(unsqueeze, like(x), rowwise, "Adds an axis of size 1, which becomes axis `dim`.",
                   tensor(x), option(int, dim))

ESPALIER_DETAIL_OP(squeeze, like(x), rowwise, "Removes an axis of size 1.", tensor(x),
                   option(int, dim))

ESPALIER_DETAIL_OP(transpose, like(x), rowwise, "Exchanges two axes.", tensor(x),
                   option(int, dim0, -2), option(int, dim1, -1))

ESPALIER_DETAIL_OP(flip, like(x), rowwise,
                   "Reverses the axes `dims`. Items are reversed by a slice with the step -1.",
                   tensor(x), option(const Dims&, dims))

ESPALIER_DETAIL_OP(repeat_interleave, like(x), rowwise,
                   "Repeats each entry of an axis `repeats` times in a row.", tensor(x),
                   option(std::int64_t, repeats), option(int, dim))

}  // namespace espalier
