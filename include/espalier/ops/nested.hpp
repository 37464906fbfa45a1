// Giving each item a length of its own.
#pragma once

#include "espalier/expr/rule.hpp"

namespace espalier {

ESPALIER_DETAIL_OP(narrow_items, varlen, rowwise,
                   "Item i is `lengths[i]` rows from `starts[i]` of item i of `x`, which has "
                   "items or is dense [items, length, channels…]. One start, or one length, "
                   "serves every item. A sparse `x` loses its coordinates.",
                   tensor(x), option(const Dims&, starts), option(const Dims&, lengths))

ESPALIER_DETAIL_OP(regroup, varlen, rowwise,
                   "The same rows, in items of these lengths. Unlike the constructor of "
                   "`VarLenTensor`, it evaluates nothing.",
                   tensor(x), option(const Dims&, lengths))

}  // namespace espalier
