// Ops that give the items new lengths.
#pragma once

#include "espalier/expr/rule.hpp"

namespace espalier {

ESPALIER_DETAIL_OP(narrow_items, varlen, rowwise,
                   "Takes a run of rows from each item: item i of the result is the `lengths[i]` "
                   "rows of item i that start at `starts[i]`. `x` is sparse, variable-length, or "
                   "padded as dense [B, length, channels…]. A single start or length applies to "
                   "every item. The result has no coordinates. Throws if a run lies outside its "
                   "item.",
                   tensor(x), option(const Dims&, starts), option(const Dims&, lengths))

ESPALIER_DETAIL_OP(regroup, varlen, rowwise,
                   "Returns the rows of `x` as a variable-length tensor whose items have the "
                   "given `lengths`, which must add up to the number of rows. Unlike the "
                   "constructor of `VarLenTensor`, it is lazy.",
                   tensor(x), option(const Dims&, lengths))

}  // namespace espalier
