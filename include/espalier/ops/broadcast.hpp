// Saying outright how a dense operand lines up with a sparse one.
//
// Unmarked, it broadcasts against [items, channels…]. Nothing is guessed from a row count.
#pragma once

#include "espalier/expr/rule.hpp"

namespace espalier {

ESPALIER_DETAIL_OP(per_row, dense, rowwise,
                   "Marks a tensor whose first axis has one entry for each row: [rows], [rows, "
                   "1] or [rows, channels…].",
                   dense(tensor))

ESPALIER_DETAIL_OP(per_batch, dense, rowwise,
                   "Marks a tensor whose first axis has one entry for each item: [items], "
                   "[items, 1] or [items, channels…].",
                   dense(tensor))

}  // namespace espalier
