// Marks that say how a dense operand lines up with a sparse or variable-length one.
//
// An unmarked dense operand broadcasts against [B, channels…], even if its first axis happens to
// have N entries. Apply a mark last: an op that would lose the mark throws. The full rules are in
// docs/reference/tensors.md.
#pragma once

#include "espalier/expr/rule.hpp"

namespace espalier {

ESPALIER_DETAIL_OP(per_row, dense, rowwise,
                   "Marks a dense tensor as having one entry for each row of the sparse or "
                   "variable-length operand that it will meet. Its shape is [N], [N, 1] or "
                   "[N, channels…]. Throws if it has no axes.",
                   dense(tensor))

ESPALIER_DETAIL_OP(per_batch, dense, rowwise,
                   "Marks a dense tensor as having one entry for each item of the sparse or "
                   "variable-length operand that it will meet. Its shape is [B], [B, 1] or "
                   "[B, channels…]. Throws if it has no axes.",
                   dense(tensor))

}  // namespace espalier
